//! `gradrace report`, and the page in a real browser.

use crate::support::{Scratch, has_program};
use resvg::usvg::roxmltree::Document;

pub fn assert_is_svg(text: &str) {
    assert_eq!(Document::parse(text).unwrap().root_element().tag_name().name(), "svg");
    let drawing = text.split_once("</style>").unwrap().1;
    assert!(
        !drawing.contains(r#""NaN"#) && !drawing.contains(r#""inf"#) && !drawing.contains(">NaN")
    );
}

#[test]
fn report_draws_the_same_files_again_without_the_data() {
    let scratch = Scratch::with_small_data();
    scratch
        .ok("compare --data small --epochs 3 --seeds 2 --tune --optim adam --optim sgd --out all");
    std::fs::remove_dir_all(scratch.path("small")).unwrap();
    scratch.ok("report all --out again");
    for file in [
        "report.html",
        "summary.json",
        "runs.csv",
        "table.md",
        "table.tex",
        "test_accuracy.svg",
        "val_accuracy.svg",
        "train_loss.svg",
        "tuning.svg",
    ] {
        let text = scratch.text(&format!("again/{file}"));
        assert_eq!(text, scratch.text(&format!("all/{file}")), "{file}");
        if file.ends_with("svg") {
            assert_is_svg(&text);
        }
    }
    scratch.fails("report all/runs/adam-seed0 --out all", 1, "holds a comparison");
    scratch.ok("report all/runs/adam-seed0 --out again");
    assert!(!scratch.path("again/tuning.svg").exists());
    scratch.write("paper/table.tex", "mine");
    scratch.fails("report all --out paper", 1, "table.tex would be replaced");
    assert_eq!(scratch.text("paper/table.tex"), "mine");
    scratch.fails("report again", 1, "not a run or a comparison");
}

#[test]
fn report_groups_runs_by_spec_and_says_when_settings_differ() {
    let scratch = Scratch::with_small_data();
    for (out, flags) in [
        ("a", "--optim adam"),
        ("b", "--optim adam --seed 1"),
        ("c", "--optim sgd"),
        ("d", "--optim sgd --seed 1"),
        ("e", "--optim sgd --hidden 7"),
    ] {
        scratch.ok(&format!("train --data small --epochs 2 {flags} --out {out}"));
    }
    let alike = scratch.ok("report a b c d --json").json().remove(0);
    assert!(
        alike["pairs"][0]["seeds"] == 2 && alike["notes"].as_array().unwrap().is_empty(),
        "{alike}"
    );
    let unlike = scratch.ok("report c e c").stdout;
    assert!(
        unlike.contains("settings differ in hidden (50 or 7)")
            && unlike.contains("sgd (hidden 7)")
            && unlike.contains("more than once"),
        "{unlike}"
    );
}

#[test]
#[cfg(unix)]
fn names_stay_text_and_the_page_works_in_chromium() {
    let scratch = Scratch::with_small_data();
    let name = r#"<img src=x onerror="document.title='pwned'"> & {{7*7}} \input_"#;
    std::fs::rename(scratch.path("small"), scratch.path(name)).unwrap();
    let quoted = shlex::try_quote(name).unwrap();
    let out = shlex::try_quote(&format!("{name}/run")).unwrap().into_owned();
    scratch.ok(&format!("compare --data {quoted} --epochs 5 --seeds 2 --optim adam:weight_decay=0.1 --optim sgd --out all"));
    // An unfinished run puts its folder's name in a note.
    scratch.ok(&format!("train --data {quoted} --epochs 5 --out {out}"));
    let record = format!("{name}/run/run.json");
    scratch.write(&record, scratch.text(&record).replace(r#""ok""#, r#""unfinished""#));
    scratch.ok(&format!("report all {out} --out both"));

    assert!(scratch.text("both/table.tex").contains(r"\& \{\{7*7\}\} \textbackslash{}input\_"));
    assert!(!scratch.text("both/table.md").contains("<img"));
    let page = scratch.text("both/report.html");
    assert!(!page.contains("<img") && !page.contains("src=\"") && !page.contains("https:"));
    if !has_program("chromium") {
        return;
    }

    let probe = r#"<script>
        const figure = document.querySelector("figure"), box = figure.getBoundingClientRect();
        const hover = () => {
            figure.dispatchEvent(new PointerEvent("pointermove", { clientX: box.right - 5, clientY: box.top + 50 }));
            return [...figure.querySelectorAll(".reading div")].map((line) => line.textContent);
        };
        const before = hover();
        document.querySelector(".legend button").click();
        const shown = [...figure.querySelectorAll("g.series")].map((line) => getComputedStyle(line).display != "none");
        const found = { before, after: hover(), shown, title: document.title, command: document.querySelector("pre").textContent,
            overflows: document.documentElement.scrollWidth > innerWidth };
        document.body.textContent = "FOUND" + btoa(unescape(encodeURIComponent(JSON.stringify(found)))) + "FOUND";
    </script>"#;
    scratch.write("probe.html", page + probe);
    let dom = scratch.shell(
        r#"chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --user-data-dir=profile $([ "$(id -u)" = 0 ] && echo --no-sandbox) --window-size=500,900 --dump-dom "file://$PWD/probe.html""#,
    );
    let encoded = dom.stdout.split("FOUND").nth(1).unwrap_or_else(|| panic!("{}", dom.stderr));
    let found: serde_json::Value =
        serde_json::from_slice(&data_encoding::BASE64.decode(encoded.as_bytes()).unwrap()).unwrap();
    let accuracy =
        scratch.json("both/summary.json")["optimizers"][1]["accuracy"]["mean"].as_f64().unwrap();
    assert_eq!(found["before"][0], "epoch 5");
    assert_eq!(found["before"][2], format!("sgd: {:.2}%", 100.0 * accuracy));
    assert_eq!(found["after"][1], found["before"][2]);
    assert_eq!(found["shown"], serde_json::json!([false, true, true]));
    assert!(found["title"] != "pwned" && found["overflows"] == false);
    let command = found["command"].as_str().unwrap().lines().next().unwrap();
    assert!(shlex::split(command).unwrap().last().unwrap().ends_with(name), "{command}");
}
