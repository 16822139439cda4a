//! Which crate may depend on which.

use std::fs;
use std::path::Path;

/// The crates in `client` that are not front ends. They are the library, and those that it is made of.
const BELOW_FRONT_ENDS: [&str; 3] = ["persist-client", "persist-editor", "persist-link"];

/// The name of each crate in `folder`, and the crates of ours that it depends on in any way.
fn crates(folder: &str) -> Vec<(String, Vec<String>)> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let manifests = folders.flat_map(|folder| fs::read_to_string(folder.unwrap().path().join("Cargo.toml")));
    let read = |text: String| {
        let manifest: toml::Table = text.parse().unwrap();
        let sections = manifest.iter().filter(|(section, _)| section.ends_with("dependencies"));
        let names = sections.flat_map(|(_, section)| section.as_table().unwrap().keys().cloned());
        let ours = names.filter(|name| name.starts_with("persist-")).collect();
        (manifest["package"]["name"].as_str().unwrap().to_owned(), ours)
    };
    manifests.map(read).collect()
}

#[test]
fn front_ends_reach_only_the_library_and_the_model_and_nothing_lower_reaches_them() {
    let (mut lower, front): (Vec<_>, Vec<_>) =
        crates("client").into_iter().partition(|(name, _)| BELOW_FRONT_ENDS.contains(&name.as_str()));
    lower.extend(crates("supervisor"));
    let is_front_end = |name: &str| front.iter().any(|(front, _)| front == name);
    assert!(is_front_end("persist-cli"));

    for (name, dependencies) in &front {
        for dependency in dependencies {
            // The command line is the program that runs the other front ends.
            let is_subcommand = name == "persist-cli" && is_front_end(dependency);
            let is_allowed =
                is_subcommand || ["persist-client", "persist-model"].contains(&dependency.as_str());
            assert!(is_allowed, "{name} depends on {dependency}");
        }
    }
    for (name, dependencies) in &lower {
        assert_eq!(
            dependencies.iter().find(|name| is_front_end(name)),
            None,
            "{name} depends on a front end"
        );
    }
}
