//! `gradrace report`, and the page in a real browser.

use crate::support::{Scratch, has_program};
use gradrace::optim::Spec;
use resvg::usvg::roxmltree::Document;
use std::collections::HashSet;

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
        .ok("compare --data small --epochs 3 --seeds 2 --tune --trials 3 --optim adam --optim sgd --out all");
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
        "budget.svg",
        "ranking.svg",
        "trials.csv",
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
        unlike.contains("settings differ in model (50 or 7)")
            && unlike.contains("sgd (model 7)")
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

    assert!(!scratch.text("both/table.md").contains("<img"));
    let page = scratch.text("both/report.html");
    assert!(!page.contains("<img") && !page.contains("src=\"") && !page.contains("https:"));
    if !has_program("chromium") {
        return;
    }

    let probe = r#"<script>
        const figure = document.querySelector("figure.chart"), box = figure.getBoundingClientRect();
        const hover = () => {
            figure.dispatchEvent(new PointerEvent("pointermove", { clientX: box.right - 5, clientY: box.top + 50 }));
            return [...figure.querySelectorAll(".reading div")].map((line) => line.textContent);
        };
        const before = hover();
        document.querySelector(".legend button").click();
        const shown = [...figure.querySelectorAll("g.series")].map((line) => getComputedStyle(line).display != "none");
        const fromTop = document.querySelector("figure").getBoundingClientRect().top;
        document.querySelectorAll("details").forEach((details) => details.open = true);
        const found = { fromTop, before, after: hover(), shown, title: document.title, command: document.querySelector("pre").textContent,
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
    assert!(found["fromTop"].as_f64() < Some(400.0));
    let command = found["command"].as_str().unwrap().lines().next().unwrap();
    assert!(shlex::split(command).unwrap().last().unwrap().ends_with(name), "{command}");
}

#[test]
fn every_optimizer_fits_a_small_terminal_and_has_a_line_of_its_own() {
    let scratch = Scratch::with_small_data();
    let printed = scratch
        .ok("compare --data small --epochs 2 --hidden 8 --seeds 3 --optim all --out all")
        .stdout;
    assert!(
        printed.lines().count() <= 18 + Spec::names().count()
            && printed.lines().all(|line| line.chars().count() <= 80),
        "{printed}"
    );
    let curves = scratch.text("all/train_loss.svg");
    let curves = Document::parse(&curves).unwrap();
    let lines = curves.descendants().filter(|node| node.attribute("stroke-width") == Some("2.5"));
    let colours: HashSet<_> = lines.map(|line| line.attribute("stroke")).collect();
    assert_eq!(colours.len(), Spec::names().count());
    assert!(
        Spec::names().all(|name| printed.lines().any(|line| line.starts_with(&format!("{name} "))))
    );
    assert!(scratch.text("all/one_by_one.svg").contains("bands are their 95% intervals"));
}

#[test]
#[cfg(unix)]
fn labels_stay_text_in_every_file_and_latex_takes_the_table() {
    let scratch = Scratch::with_small_data();
    let label = r"=1+1 <b>β₂ & 5% \input{x}_^^M $[é]";
    let optim = shlex::try_quote(&format!("adam:lr=0.01,name={label}")).unwrap().into_owned();
    scratch.ok(&format!(
        "compare --data small --epochs 2 --seeds 3 --optim {optim} --optim sgd:lr=0.01 --out all"
    ));
    assert_eq!(scratch.table("all/runs.csv")[0]["name"], format!("'{label}"));
    assert!(
        ["report.html", "table.md", "ranking.svg"]
            .iter()
            .all(|file| !scratch.text(&format!("all/{file}")).contains("<b>β"))
    );
    let plot = scratch.text("all/test_accuracy.svg");
    assert!(Document::parse(&plot).unwrap().descendants().any(|node| node.text() == Some(label)));
    let table = scratch.text("all/table.tex");
    assert!(table.matches("\\toprule").count() == 1 && table.matches("\\textbf{").count() == 1);
    if !has_program("pdflatex") {
        return;
    }

    scratch.write(
        "all/paper.tex",
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}

        \includegraphics[width=9cm]{test_accuracy}\end{document}",
    );
    let read = scratch.shell("cd all && pdflatex -halt-on-error paper && pdftotext paper.pdf -");
    assert!(
        read.code == Some(0) && !read.stdout.contains("warning"),
        "{}{}",
        read.stdout,
        read.stderr
    );
    assert!(
        read.stdout.contains(label) && read.stdout.matches("\\input{x}").count() == 2,
        "{}",
        read.stdout
    );
}

#[test]
fn a_trace_is_drawn_for_a_run_and_for_a_comparison() {
    let scratch = Scratch::with_small_data();
    scratch.ok("compare --data small --epochs 2 --seeds 1 --batch-size 20 --optim adam --optim adagrad --trace --out all");
    assert_is_svg(&scratch.text("all/trace.svg"));
    assert!(scratch.text("all/runs/adam-seed0/steps.svg").contains("l2.bias"));
    let page = scratch.text("all/report.html");
    let chart = page.split_once(r#"aria-label="Update of a weight"#).unwrap().1;
    let readings = chart.split_once("json\">").unwrap().1.split_once("</script>").unwrap().0;
    let readings: serde_json::Value = serde_json::from_str(readings).unwrap();
    let size = |line: usize, step: usize| {
        readings["series"][line]["points"][step][2].as_str().unwrap().parse::<f64>().unwrap()
    };
    // Both begin with a step of their rate, and Adagrad's then shrink.
    assert!((size(0, 0) / 0.001 - 1.0).abs() < 0.01 && (size(1, 0) / 0.01 - 1.0).abs() < 0.01);
    assert!(size(1, 25) < size(1, 0) / 5.0);

    scratch.ok("compare --data small --epochs 1 --seeds 1 --optim adam --out plain");
    assert!(
        scratch.ok("compare --trace --out plain").stdout.contains("1 runs were made with no trace")
    );
    assert!(!scratch.path("plain/trace.svg").exists());
}
