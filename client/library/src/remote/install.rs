//! Copying this persist to another machine, through ssh.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use persist_model::{Context, FaultKind, Host, Result};
use persist_system::daemon;

use super::ssh;

const PROGRAMS: [&str; 4] = ["persist", "persistd", "persist-remote", "persist-servers"];
const INSTALLER: &str = include_str!("../../../../packaging/install");

/// Unpacks standard input and runs the installer in it, over the persist that a login would run if there is one.
const UNPACK: &str = concat!(
    r#"files=$(mktemp -d) && trap "rm -rf $files" EXIT && tar -xzof - -C "$files" && "#,
    r#"PATH=${login:-$PATH} bash "$files/install" ${found:+--over "$found"}"#,
);

/// Installs or upgrades it there. The installer first checks that the programs run on that machine, and says what it
/// has done on standard error.
pub fn install_on(host: &Host) -> Result<()> {
    let folder = tempfile::tempdir().context("cannot make a scratch folder")?;
    lay_out(folder.path())?;
    let mut pack = Command::new("tar");
    pack.args(["-ch", "--use-compress-program=gzip -1", "-f-", "-C"]).arg(folder.path()).arg(".");
    let mut pack = pack.stdout(Stdio::piped()).spawn().context("cannot run tar")?;
    let files = pack.stdout.take().expect("it is piped");
    let status = ssh::script(host, UNPACK).stdin(files).stdout(io::stderr()).status();
    pack.wait().context("cannot wait for tar")?;
    if !status.context("cannot run ssh")?.success() {
        return Err(FaultKind::Failed.because(format!("persist was not installed on {}", host.as_str())));
    }
    Ok(())
}

/// Links to our own files, as a release's tarball has them.
fn lay_out(folder: &Path) -> Result<()> {
    let doing = "cannot gather persist's files";
    let (bin, share) = (folder.join("bin"), folder.join("share"));
    [&bin, &share.join("persist")].into_iter().try_for_each(fs::create_dir_all).context(doing)?;
    for name in PROGRAMS {
        symlink(daemon::beside_us(name)?, bin.join(name)).context(doing)?;
    }
    // `cargo install` gives none of these.
    let ours = daemon::installed()?.with_file_name("../share");
    for part in ["persist/web", "persist/persist.vsix"].into_iter().filter(|part| ours.join(part).exists()) {
        symlink(ours.join(part), share.join(part)).context(doing)?;
    }
    fs::write(folder.join("install"), INSTALLER).context(doing)
}
