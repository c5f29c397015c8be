//! The command on a GPU.

use super::gpu;
use crate::pytorch;
use crate::support::{Outcome, Scratch, distance, weights};
use gradrace::device::{AdapterKind, adapters};

#[test]
fn an_epoch_of_mnist_equals_the_cpus_and_pytorchs() {
    let Some(_) = gpu() else { return };
    let case = &pytorch::cases()[3];
    let [[init, on_cpu], [_, on_gpu]] = ["--backend cpu", "--backend wgpu"]
        .map(|backend| pytorch::assert_equals_pytorch(case, backend));
    assert!(distance(&on_gpu, &on_cpu) < 1e-4 * distance(&on_cpu, &init));
}

#[test]
fn a_run_resumes_to_the_same_bits_in_its_stored_layout_and_on_other_backends() {
    let Some(_) = gpu() else { return };
    let scratch = Scratch::with_small_data();
    let start = "train --data small --hidden none --optim adam --batch-size 100";
    scratch.ok(&format!("{start} --backend wgpu --epochs 3 --out whole"));
    scratch.ok(&format!("{start} --backend wgpu --epochs 1 --out parts"));
    for copy in ["retiled", "mixed"] {
        assert_eq!(scratch.shell(&format!("cp -r parts {copy}")).code, Some(0));
    }
    let resumed = scratch.ok("train --resume parts --backend auto --epochs 3");
    assert!(resumed.stderr.starts_with("backend wgpu"), "{}", resumed.stderr);
    scratch.assert_same_run("whole", "parts");

    // As if another device had begun it.
    let mut record = scratch.json("retiled/run.json");
    record["layout"]["tiles"]["gradient"][0] = "1,1,3,5,2".into();
    scratch.write("retiled/run.json", record.to_string());
    scratch.ok("train --resume retiled --backend wgpu --epochs 3");
    assert_eq!(scratch.json("retiled/run.json")["layout"], record["layout"]);

    scratch.ok("train --resume mixed --backend cpu --epochs 3");
    let of = |run: &str| weights(scratch.path(&format!("{run}/model.safetensors")));
    for other in ["retiled", "mixed"] {
        let apart = distance(&of("whole"), &of(other));
        assert!(0.0 < apart && apart < 1e-4, "{other}: {apart}");
    }
}

#[test]
fn a_comparison_has_the_cpus_results_and_writes_nothing_outside_its_folder() {
    let Some(_) = gpu() else { return };
    let scratch = Scratch::with_small_data();
    std::fs::create_dir(scratch.path("home")).unwrap();
    let compare = "compare --data small --hidden none --epochs 2 --seeds 2 --optim sgd --optim sgd:lr=1e38 --optim adam";
    let mut command = scratch.command(&format!("{compare} --device 0 --backend wgpu --out gpu"));
    let outcome = Outcome::of(
        command.env("HOME", scratch.path("home")).env_remove("XDG_CACHE_HOME").output().unwrap(),
    );
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    assert_eq!(scratch.path("home").read_dir().unwrap().count(), 0);
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 3);

    scratch.ok(&format!("{compare} --out cpu"));
    let runs = scratch.path("cpu/runs").read_dir().unwrap().map(|run| run.unwrap().file_name());
    let mut statuses = Vec::new();
    for run in runs {
        let [cpu, gpu] = ["cpu", "gpu"].map(|side| format!("{side}/runs/{}", run.display()));
        let [on_cpu, on_gpu] =
            [&cpu, &gpu].map(|run| scratch.json(&format!("{run}/run.json"))["status"].clone());
        assert_eq!(on_cpu, on_gpu);
        if on_cpu == "ok" {
            let [on_cpu, on_gpu] =
                [cpu, gpu].map(|run| weights(scratch.path(&format!("{run}/model.safetensors"))));
            assert!(distance(&on_cpu, &on_gpu) < 1e-4);
        }
        statuses.push(on_cpu == "ok");
    }
    statuses.sort();
    assert_eq!(statuses, [false, false, true, true, true, true]);
}

#[test]
fn auto_keeps_a_small_job_on_the_cpu_and_says_why() {
    let Some(_) = gpu() else { return };
    let scratch = Scratch::with_small_data();
    let has_hardware = adapters().iter().any(|adapter| adapter.kind != AdapterKind::Software);
    let listed = scratch.ok("devices").stdout;
    let taken = if has_hardware { "takes device" } else { "takes cpu" };
    assert!(listed.starts_with("device 0: ") && listed.contains(taken), "{listed}");
    let said = scratch.ok("train --backend auto --data small --epochs 1").stderr;
    let first_line = said.lines().next().unwrap();
    assert!(
        first_line.starts_with("backend cpu") && first_line.contains("too small"),
        "{first_line}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_card_that_is_not_there_is_a_clear_error() {
    let Some(_) = gpu() else { return };
    let scratch = Scratch::with_small_data();
    scratch.fails("train --backend wgpu --device 99", 2, "there is no device 99");
    for (variables, cause) in [
        ("VK_ICD_FILENAMES=none VK_DRIVER_FILES=none", "found no adapter"),
        ("GRADRACE_DEVICE=99", "GRADRACE_DEVICE is `99`"),
    ] {
        let outcome =
            scratch.shell(&format!(r#"{variables} "$GRADRACE" train --data small --backend wgpu"#));
        assert_eq!(
            (outcome.code, outcome.stderr.lines().count()),
            (Some(1), 1),
            "{}",
            outcome.stderr
        );
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn ten_steps_of_each_layer_and_task_equal_pytorch() {
    let Some(_) = gpu() else { return };
    crate::layers::assert_layers_equal_pytorch("--backend wgpu");
}

#[test]
fn nan_spreads_as_in_pytorch() {
    let Some(_) = gpu() else { return };
    crate::divergence::assert_nan_spreads_as_in_pytorch("--backend wgpu");
    crate::divergence::assert_nan_spreads_as_in_pytorch("--backend wgpu --reference");
}

#[test]
fn the_benchmark_gives_a_row_for_each_case() {
    let Some(_) = gpu() else { return };
    let scratch = Scratch::new();
    let printed = scratch.ok("benchmark --device 0 --case none:1:1:1").stdout;
    let cells = Vec::from_iter(printed.lines().last().unwrap().split('|').map(str::trim));
    assert!(
        cells[1..4] == ["none", "1", "1"]
            && cells[7].trim_end_matches('%').parse::<f64>().unwrap() > 85.0,
        "{printed}"
    );
    scratch.fails("benchmark --case 50:0:1:1", 2, "from 1 to 1000");
}

#[test]
fn matrix_rules_equal_the_cpus() {
    let Some(_) = gpu() else { return };
    crate::rules::assert_matrix_rules_equal_the_cpus("--backend wgpu");
}
