//! The page's files: finding, serving and building them.
//!
//! Bundling xterm.js takes Node, which `cargo install` must not need. So the binary carries only the page's sources.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs, io};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use persist_client::Folders;
use persist_model::{Context, FaultKind, Result};
use ring::digest::{SHA256, digest};

use crate::site::Site;

/// Names the folder of a built page, which is then the only one looked in.
pub(crate) const PAGE_VAR: &str = "PERSIST_WEB_PAGE";
const INDEX: &str = "index.html";
const FILES: [(&str, &str); 6] = [
    ("app.js", "text/javascript; charset=utf-8"),
    ("app.css", "text/css; charset=utf-8"),
    ("icon.png", "image/png"),
    ("icon.svg", "image/svg+xml"),
    ("manifest.webmanifest", "application/manifest+json"),
    (INDEX, "text/html; charset=utf-8"),
];
/// Beside a page that `build` made: which sources it is from.
const STAMP: &str = "sources.sha256";
const MISSING: &str =
    "the page is not installed; `persist web --build-page` adds it (that needs Node.js and npm)";
const STALE: &str = "the page is from another version of persist; `persist web --build-page` renews it";

macro_rules! sources {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_bytes!(concat!("../page/", $path)))),+] };
}

const SOURCES: &[(&str, &[u8])] = sources![
    "package.json",
    "package-lock.json",
    "src/api.ts",
    "src/app.ts",
    "src/base.css",
    "src/composer.ts",
    "src/controls.ts",
    "src/conversation.ts",
    "src/dom.ts",
    "src/icon.png",
    "src/icon.svg",
    "src/index.html",
    "src/link.ts",
    "src/list.css",
    "src/list.ts",
    "src/manifest.webmanifest",
    "src/outbox.ts",
    "src/palette.ts",
    "src/place.ts",
    "src/question.ts",
    "src/reader.ts",
    "src/route.ts",
    "src/screen.ts",
    "src/search.ts",
    "src/session.css",
    "src/session.ts",
    "src/storage.ts",
    "src/urls.ts",
    "src/viewer.ts",
];

pub(crate) fn data_home(folders: &Folders) -> PathBuf {
    let given = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    given.unwrap_or_else(|| folders.home().join(".local/share"))
}

fn own_folder(folders: &Folders) -> PathBuf {
    data_home(folders).join("persist/web")
}

fn find(folders: &Folders) -> Option<PathBuf> {
    let installed = env::current_exe().ok().map(|program| program.with_file_name("../share/persist/web"));
    let folders = match env::var_os(PAGE_VAR) {
        Some(folder) => vec![folder.into()],
        None => installed.into_iter().chain([own_folder(folders)]).collect(),
    };
    folders.into_iter().find(|folder| folder.join(INDEX).exists())
}

/// What the user should be told about the page, if it is not in order.
pub fn complaint(folders: &Folders) -> Option<&'static str> {
    let Some(folder) = find(folders) else { return Some(MISSING) };
    fs::read_to_string(folder.join(STAMP)).is_ok_and(|built| built != stamp()).then_some(STALE)
}

fn stamp() -> String {
    sha256(&SOURCES.iter().map(|(_, bytes)| *bytes).collect::<Vec<_>>().concat())
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(crate) async fn serve(State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap) -> Response {
    let wanted = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or(INDEX);
    let Some((name, kind)) = FILES.into_iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let Some(bytes) = find(&site.client.folders()).and_then(|folder| fs::read(folder.join(name)).ok()) else {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("persist: {MISSING}\n")).into_response();
    };
    let tag = format!("\"{}\"", sha256(&bytes));
    let about = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache"), (header::ETAG, &tag)];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return (StatusCode::NOT_MODIFIED, about).into_response();
    }
    (about, bytes).into_response()
}

/// Bundles the page with npm, installs it for this user, and returns its folder.
pub fn build(folders: &Folders) -> Result<PathBuf> {
    let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
    for (path, bytes) in SOURCES {
        put(&scratch.path().join(path), bytes)?;
    }
    npm(scratch.path(), &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
    npm(scratch.path(), &["run", "--silent", "build"])?;
    let folder = own_folder(folders);
    for (name, _) in FILES {
        let built =
            fs::read(scratch.path().join("dist").join(name)).context(format!("npm built no {name}"))?;
        put(&folder.join(name), &built)?;
    }
    put(&folder.join(STAMP), stamp().as_bytes()).map(|()| folder)
}

fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, bytes)).context(format!("cannot write {}", path.display()))
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut npm = Command::new("npm");
    match npm.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(FaultKind::Failed.because(format!("`npm {}` failed ({status})", arguments.join(" "))))
        }
        Err(error) => {
            Err(FaultKind::Failed.because(format!("cannot run npm: {error}; install Node.js and npm")))
        }
    }
}
