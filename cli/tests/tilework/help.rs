//! `--help`.

use crate::Sandbox;

#[test]
fn every_command_has_examples_whose_options_it_takes() {
    let sandbox = Sandbox::new();
    let commands = ["", "query", "solve", "bench", "simulate", "calibrate", "report", "devices"];
    let pages = commands.map(|command| sandbox.run(&format!("{command} --help")).out);
    for page in pages.into_iter().chain([sandbox.tune("--help").out]) {
        let (_, examples) = page.split_once("Examples:\n").expect(&page);
        for example in examples.lines().take_while(|line| !line.is_empty()) {
            // A command line is read in order, so a fault comes before the request for help.
            let outcome = match format!("{} --help", example.trim()).split_once(' ').unwrap() {
                ("tilework", arguments) => sandbox.run(arguments),
                (_, arguments) => sandbox.tune(arguments),
            };
            assert_eq!(outcome.code, Some(0), "{example}: {}", outcome.err);
        }
    }
}
