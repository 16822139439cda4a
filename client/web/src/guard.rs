//! What a request must show before it is answered.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{StatusCode, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::time::sleep;

use crate::failures::FAILURE_MEMORY;
use crate::listener::Peer;
use crate::refusal::Refusal;
use crate::site::Site;
use crate::{HostName, Settings};

/// xterm.js writes its colours as inline styles. With nothing to be loaded from elsewhere, those can leak nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

const PENALTY: Duration = Duration::from_secs(1);

/// The token that a request came in with. It is good until the next rotation.
#[derive(Clone)]
pub struct Pass {
    pub token: String,
    _peer: Arc<Peer>,
}

/// For every request: refuses those that another site made a browser send, and tells browsers to trust nothing.
pub async fn same_site(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match check_site(&site.settings, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(reason) => Refusal::new(StatusCode::FORBIDDEN, reason).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check_site(settings: &Settings, headers: &HeaderMap) -> Result<(), &'static str> {
    let host = text(headers, header::HOST).unwrap_or_default();
    let name = host.parse::<Authority>().ok().and_then(|host| host.host().parse::<HostName>().ok());
    if !name.is_some_and(|name| settings.answers_to(&name)) {
        return Err("this server does not answer to that name; start it with --allow-host NAME");
    }
    // Browsers always say where a WebSocket or a POST comes from. Scripts need not.
    if !headers.contains_key(header::ORIGIN) {
        return Ok(());
    }
    match text(headers, header::ORIGIN).and_then(|origin| origin.split_once("://")) {
        // A proxy in front of plain HTTP may have added the TLS.
        Some(("https", from)) if from.eq_ignore_ascii_case(host) => Ok(()),
        Some(("http", from)) if from.eq_ignore_ascii_case(host) && !settings.uses_tls() => Ok(()),
        _ => Err("requests from another origin are refused"),
    }
}

/// For every request for data.
pub async fn logged_in(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<Arc<Peer>>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(token) = offered(request.headers()).map(str::to_owned) else {
        return unauthorized("a token is needed; `persist web --show` prints it");
    };
    // The answer is delayed whether the token is right or wrong. A lock-out would let anyone who shares the address shut the owner out.
    let suspect = site.failures.are_many(peer.ip);
    if suspect {
        sleep(PENALTY).await;
    }
    if site.token.is(&token) {
        request.extensions_mut().insert(Pass { token, _peer: peer });
        return next.run(request).await;
    }
    site.failures.add(peer.ip);
    if suspect {
        let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many wrong tokens; wait a minute");
        return ([(header::RETRY_AFTER, FAILURE_MEMORY.as_secs())], refusal).into_response();
    }
    unauthorized("that token is wrong, or has been rotated; `persist web --show` prints the current one")
}

fn unauthorized(reason: &str) -> Response {
    ([(header::WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, reason)).into_response()
}

/// The only header that a page can set on a WebSocket is its list of protocols. A URL would end up in logs.
fn offered(headers: &HeaderMap) -> Option<&str> {
    match text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim()),
        _ => text(headers, header::SEC_WEBSOCKET_PROTOCOL)?
            .split(',')
            .find_map(|protocol| protocol.trim().strip_prefix("token.")),
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
