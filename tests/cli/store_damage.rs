//! Seeded damage to every kind of file in the store and the inbox: never a hang, and never a silent loss.

use std::fs;
use std::path::{Path, PathBuf};

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, Persist, Run, assert_contains, eventually};

use crate::store::{store_files, wait_stored};
use crate::{AWAIT_GO, go, instance};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Damage {
    FlipBit,
    Truncate,
    Zero,
    Delete,
}

const DAMAGES: [Damage; 4] = [Damage::FlipBit, Damage::Truncate, Damage::Zero, Damage::Delete];

impl Damage {
    fn apply(self, file: &Path, rng: &mut fastrand::Rng) {
        let mut bytes = fs::read(file).unwrap();
        let at = rng.usize(..bytes.len());
        match self {
            Self::FlipBit => bytes[at] ^= 1 << rng.u8(..8),
            Self::Truncate => bytes.truncate(at),
            Self::Zero => bytes.fill(0),
            Self::Delete => return fs::remove_file(file).unwrap(),
        }
        fs::write(file, bytes).unwrap();
    }
}

/// A new instance with a copy of the state, and the place of `file` in it.
fn copy_of(template: &Instance, file: &Path) -> (Instance, PathBuf) {
    let persist = instance();
    persist.program("cp").arg("-a").arg(template.home().join(".local")).arg(".").run().ok();
    let file = persist.home().join(file.strip_prefix(template.home()).unwrap());
    (persist, file)
}

/// What `list` warns of, which `doctor` must say too.
fn warnings(persist: &Instance) -> String {
    let warnings = persist.run("list --json").failed(0);
    let doctor = persist.run("doctor").stdout;
    warnings.lines().for_each(|line| assert_contains!(doctor, line.trim_start_matches("persist: ")));
    warnings
}

#[test]
fn damage_to_any_one_file_of_the_store_loses_nothing() {
    let template = instance();
    for name in ["one", "two"] {
        template.start(name, "echo precious; exit 3");
        wait_stored(&template, name);
    }
    template.ok("set two --label last");
    template.crash();
    let mut rng = fastrand::Rng::with_seed(14);
    let files = store_files(&template).into_iter().filter(|(_, bytes)| !bytes.is_empty());
    let mut files: Vec<PathBuf> = files.map(|(path, _)| path).collect();
    files.sort();
    let (slabs, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|path| path.parent().unwrap().ends_with("slabs"));
    assert!(others.len() >= 5, "{others:?}");
    let of_others = others.iter().flat_map(|file| DAMAGES.map(|damage| (file, damage)));

    for (file, damage) in of_others.chain(slabs.iter().zip(DAMAGES.into_iter().cycle())) {
        let (persist, file) = copy_of(&template, file);
        println!("{damage:?} {}", file.display());
        damage.apply(&file, &mut rng);

        let list = persist.run("list");
        if file.ends_with("FORMAT") && list.code == 1 {
            assert_contains!(list.stderr, "newer persist");
            continue;
        }
        assert_eq!(persist.names(), ["one", "two"]);
        assert_eq!(persist.status("two")["label"], "last");
        assert_contains!(persist.read("one"), "precious");
        assert_contains!(persist.read("two"), "precious");
        eventually("saving to go on", || !persist.run("set one --label new").failed(0).contains("not saved"));
        let warnings = warnings(&persist);
        if file.parent().unwrap().ends_with("metadata") {
            assert_contains!(warnings, "last good copy");
        }
    }
}

#[test]
fn a_damaged_last_report_is_set_aside_and_told_until_its_session_is_killed() {
    let template = instance();
    template.start("job", &format!("{AWAIT_GO}; echo precious; exit 3"));
    let holder = template.holder_pid("job");
    process::signal(template.supervisor_pid(), Signal::STOP);
    go(&template);
    process::wait_gone(holder);
    template.crash();
    let report = fs::read_dir(template.state_dir().join("inbox")).unwrap().next().unwrap().unwrap().path();
    let mut rng = fastrand::Rng::with_seed(14);

    for damage in [Damage::FlipBit; 4].into_iter().chain(DAMAGES) {
        let (persist, file) = copy_of(&template, &report);
        damage.apply(&file, &mut rng);

        assert_eq!(persist.status("job")["state"], "interrupted", "{damage:?}");
        assert_eq!(warnings(&persist).contains("last report"), damage != Damage::Delete, "{damage:?}");
        persist.ok("kill job");
        assert_eq!(warnings(&persist), "");
    }
}
