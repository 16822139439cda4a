//! Any command line, typed line or screen is read without a panic.

#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_agents::{Dialog, Profile, Relaunch, Sighting, catalog};
use persist_model::{Origin, OsText};

fuzz_target!(|text: &str| {
    let words: Vec<_> = text.split(' ').map(str::to_owned).collect();
    Profile::of_command(&words);
    Dialog::prompt(text, true, false).map(|dialog| dialog.message());
    for profile in &catalog::ALL {
        profile.dialog(text);
        let sighting = Sighting { agent: profile.name.to_owned(), command: (words.clone(), 1), ..Sighting::default() };
        let command: Vec<OsText> = vec!["sh".into(), "-c".into(), text.into()];
        for origin in [Origin::Typed { start: text.to_owned() }, Origin::Declared { command: command.clone() }] {
            let mut run = sighting.clone().into_run(origin).unwrap();
            run.used = true;
            assert!(Relaunch::plan(&run, &command, &run.cwd, None).is_some());
        }
    }
});
