//! Tells the public internet from this machine and its networks.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::{Url, Web, WebError, unreachable};

const MAX_URL_BYTES: usize = 2_000;

/// A host written as a number in any base comes out as a plain address.
pub fn parse(text: &str) -> Result<Url, WebError> {
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && text.len() <= MAX_URL_BYTES
    };
    Url::parse(text.trim())
        .ok()
        .filter(is_plain)
        .ok_or_else(|| WebError::Address(savant_common::text::clip(text, 200).into()))
}

impl Web {
    /// Where `url` leads. The request must go just there, or a second look-up could differ.
    pub(crate) async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, WebError> {
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let found =
            tokio::net::lookup_host(format!("{host}:{port}")).await.map_err(unreachable(url))?;
        let (found, authority): (Vec<_>, _) = (found.collect(), url.authority());
        let is_opened =
            self.settings.private_hosts.iter().any(|name| name.eq_ignore_ascii_case(authority));
        match is_opened || found.iter().all(|address| is_public(address.ip())) {
            true => Ok(found),
            false => Err(WebError::Private(authority.into())),
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [168, 63, 129, 16]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // These two stand for an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, 0 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_private_however_it_is_written() {
        let is_open = |host: &str| {
            let url = parse(&format!("http://{host}/")).unwrap();
            is_public(url.host_str().unwrap().trim_matches(['[', ']']).parse().unwrap())
        };
        for host in [
            "127.1", "2130706433", "0x7f.0.0.1", "0", "10.1.2.3", "172.31.0.1", "192.168.0.1",
            "169.254.1.1", "100.64.0.1", "[::1]", "[::]", "[::ffff:10.0.0.1]", "[fd00::1]",
            "[fe80::1]", "[64:ff9b::a00:1]", "[2002:7f00:1::]",
        ] {
            assert!(!is_open(host), "{host}");
        }
        assert!(["93.184.215.14", "172.32.0.1", "[2606:2800::1]"].into_iter().all(is_open));
        assert!(
            ["file:///etc/passwd", "http://me:pw@host/", "docs.rs"]
                .into_iter()
                .all(|text| parse(text).is_err())
        );
    }
}
