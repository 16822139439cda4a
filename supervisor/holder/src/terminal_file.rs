//! The files from which a shell's hooks learn of its terminal.
//!
//! Each has fields that end in NUL: a serial, the folder of the editor's scripts, that of its commands, the nonce, and
//! then the variables. The hooks compare `terminal.now` with what they were last given, which at first is `terminal.first`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use persist_model::holder::EDITOR_VAR;
use persist_model::{Launch, OsText, Variables, editor_script_folders};

const FIRST: &str = "terminal.first";
const NOW: &str = "terminal.now";

/// The folder of the `code` command of the editor at `root`.
pub fn editor_commands(root: &OsText) -> PathBuf {
    root.path().join("bin/remote-cli")
}

/// `variables` must name the session's links. Those that `launch` was given by name follow no terminal.
pub fn write(
    folder: &Path,
    Variables(variables): &Variables,
    launch: &Launch,
    nonce: &OsText,
) -> io::Result<()> {
    let editor = variables.get(&EDITOR_VAR.into());
    let scripts =
        editor.and_then(|root| editor_script_folders(root.path()).into_iter().find(|it| it.is_dir()));
    let commands = editor.map(editor_commands).filter(|it| it.is_dir());
    let header = [scripts, commands, Some(nonce.path().to_owned())];
    let header = header.map(|field| [field.unwrap_or_default().as_os_str().as_bytes(), b"\0"].concat());
    let entries = variables
        .iter()
        .filter(|(name, value)| !launch.given.contains(name) && !value.as_bytes().contains(&0))
        .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    let fields: Vec<u8> = header.into_iter().chain(entries).flatten().collect();
    let mut serial = DefaultHasher::new();
    fields.hash(&mut serial);
    let draft = folder.join(format!("terminal.{:x}", fastrand::u32(..)));
    fs::write(&draft, [format!("{:x}\0", serial.finish()).into_bytes(), fields].concat())
        .and_then(|()| fs::rename(&draft, folder.join(NOW)))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

/// For a shell that is about to start with the variables that were last written.
pub fn mark_given(folder: &Path) -> io::Result<()> {
    fs::copy(folder.join(NOW), folder.join(FIRST)).map(drop)
}
