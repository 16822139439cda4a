//! `persist manual`, with which the installer and the packages write the man pages and the completions.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use persist_model::{Context, Result};

use super::{completions, config};

/// Each line is a command line, then `#` and what it does. It goes in the page of its subcommand.
const EXAMPLES: &str = include_str!("../../manual/examples.txt");
/// The last sections of persist(1).
const GENERAL: &str = include_str!("../../manual/persist.1");
const FILE_FORMATS: &str = include_str!("../../manual/persist.toml.5");

#[derive(Args)]
pub struct Manual {
    /// A prefix's `share` folder
    share: PathBuf,
}

impl Manual {
    pub fn run(self, cli: Command) -> Result<()> {
        let mut cli = cli.disable_help_subcommand(true);
        cli.build();
        self.write_pages(&cli)?;
        for other in ["persistd", "persist-servers"] {
            self.write(format!("man/man1/{other}.1"), ".so man1/persist.1\n")?;
        }
        self.write("man/man5/persist.toml.5", FILE_FORMATS)?;
        self.write("bash-completion/completions/persist", completions::script("bash")?)?;
        self.write("zsh/site-functions/_persist", completions::script("zsh")?)?;
        self.write("fish/vendor_completions.d/persist.fish", completions::script("fish")?)?;
        self.write("persist/project.schema.json", config::schema()?)
    }

    fn write_pages(&self, command: &Command) -> Result<()> {
        let (man, mut page) = (Man::new(command.clone()), Vec::new());
        man.render(&mut page).context("cannot make a man page")?;
        page.extend(last_sections(command.get_bin_name().unwrap_or("persist")).bytes());
        self.write(Path::new("man/man1").join(man.get_filename()), page)?;
        command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| self.write_pages(it))
    }

    fn write(&self, file: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        let file = self.share.join(file);
        let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
        folder.and_then(|()| fs::write(&file, contents)).context(format!("cannot write {}", file.display()))
    }
}

fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXAMPLES.lines().filter_map(|line| line.rsplit_once(" # ")).map(|(line, does)| (line.trim_end(), does))
}

/// `name` is such as `persist setup vscode`.
fn last_sections(name: &str) -> String {
    if name == "persist" {
        return GENERAL.to_owned();
    }
    let mut roff = Roff::new();
    let own = examples().filter(|(line, _)| format!("{line} ").starts_with(&format!("{name} ")));
    for (index, (line, does)) in own.enumerate() {
        if index == 0 {
            roff.control("SH", ["EXAMPLES"]);
        }
        roff.control("TP", []).text([clap_mangen::roff::bold(line)]).text([roman(does)]);
    }
    roff.control("SH", ["SEE ALSO"]).control("BR", ["persist", "(1)"]).to_roff()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_has_an_example_and_every_example_is_a_command_line() {
        for (line, _) in examples().filter(|(line, _)| !line.starts_with("persist tmux")) {
            let words = shlex::split(line).unwrap();
            Cli::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = format!("persist {}", command.get_name());
            assert!(last_sections(&name).contains("EXAMPLES"), "{name} has none");
        }
    }
}
