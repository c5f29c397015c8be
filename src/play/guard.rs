//! Which requests get an answer. Any site that the user visits can send requests to this address.

use std::io::Read;
use tiny_http::{Method, Request};

/// The most bytes in a request's body.
const MAX_BODY: usize = 256 * 1024;

/// The body of a request from the playground's own page, or else a status and the reason.
pub fn body(request: &mut Request, port: u16) -> Result<Vec<u8>, (u16, &'static str)> {
    let header = |name: &'static str| {
        let found = request.headers().iter().filter(|own| own.field.equiv(name));
        Vec::from_iter(found.map(|own| own.value.to_string()))
    };
    // Another name for this address is how a site would get past the browser's own checks.
    let port = if port == 80 { String::new() } else { format!(":{port}") };
    let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}{port}"));
    let Some(host) = hosts.into_iter().find(|host| header("Host") == [&**host]) else {
        return Err((403, "Open this page at the address that gradrace printed."));
    };
    let origin = header("Origin");
    match request.method() {
        Method::Get | Method::Head if origin.is_empty() => {}
        _ if origin != [format!("http://{host}")] => {
            return Err((403, "Only the playground's own page can ask for this."));
        }
        Method::Get | Method::Post => {}
        _ => return Err((405, "Only GET and POST are answered.")),
    }
    let (mut body, too_large) = (Vec::new(), (413, "A request can have at most 256 KiB."));
    if request.body_length() > Some(MAX_BODY) {
        return Err(too_large);
    }
    request
        .as_reader()
        .take(MAX_BODY as u64 + 1)
        .read_to_end(&mut body)
        .map_err(|_| (400, "The request was cut short."))?;
    if body.len() > MAX_BODY { Err(too_large) } else { Ok(body) }
}
