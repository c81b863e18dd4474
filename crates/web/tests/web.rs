use savant_common::settings::{self, SearchService};
use savant_scripted_model::{Response, Server};
use savant_web::{Page, Web, WebError, parse};
use serde_json::json;

fn opening(server: &Server) -> Web {
    let private_hosts = vec![server.url().replace("http://", "")];
    Web::new(settings::Web { private_hosts, ..Default::default() }, Default::default())
}

fn moved(to: &str) -> Response {
    Response::raw(302, "text/plain", "").header("location", to)
}

async fn read(server: &Server) -> Result<Page, WebError> {
    opening(server).read(&parse(&server.url()).unwrap()).await
}

#[tokio::test]
async fn a_private_address_is_refused_by_default_and_at_each_redirect() {
    let closed = Server::start([]);
    for name in ["127.0.0.1", "localhost", "2130706433"] {
        let url = closed.url().replace("127.0.0.1", name);
        assert!(matches!(
            Web::default().read(&parse(&url).unwrap()).await,
            Err(WebError::Private(_))
        ));
        assert!(matches!(
            read(&Server::start([moved("/next"), moved(&url)])).await,
            Err(WebError::Private(_))
        ));
    }
    assert!(matches!(read(&Server::start([moved("file:///x")])).await, Err(WebError::Address(_))));
    assert!(closed.requests().is_empty());
}

#[tokio::test]
async fn a_page_comes_as_markdown_or_with_the_reason_why_not() {
    let page = |kind: &str, body: Vec<u8>| Server::start([Response::raw(200, kind, body)]);
    let html = b"<nav>menu</nav><h2>Caf\xe9</h2><pre><code>a &lt; b</code></pre>";
    assert_eq!(
        read(&page("text/html; charset=ISO-8859-1", html.into())).await.unwrap(),
        Page::Text("## Café\n\n```\na < b\n```".into())
    );
    assert_eq!(
        read(&page("text/html", ("<i>".repeat(5_000) + "x").into())).await.map(drop).ok(),
        Some(())
    );
    for (server, why) in [
        (page("application/pdf", Vec::new()), "not text"),
        (page("text/plain", vec![b'x'; 6 << 20]), "larger than 5 MiB"),
        (Server::answering(|_, _| moved("/")), "redirects more than"),
        (Server::start([Response::raw(404, "text/plain", "")]), "404"),
    ] {
        assert!(read(&server).await.unwrap_err().to_string().contains(why), "{why}");
    }
}

#[tokio::test]
async fn brave_gets_the_key_in_its_header() {
    let hits = json!({"web": {"results": [{"title": "T", "url": "U", "description": "D"}]}});
    let server = Server::start([Response::json(200, hits)]);
    let settings = settings::Web {
        search: Some(SearchService::Brave),
        search_url: Some(server.url()),
        ..Default::default()
    };
    let web = Web::new(settings, [("BRAVE_API_KEY".into(), "key".into())].into());
    assert_eq!(web.search("a b").await.unwrap()[0].excerpt, "D");
    let request = &server.requests()[0];
    assert_eq!(
        (request.path.as_str(), request.header("x-subscription-token")),
        ("/?q=a+b", Some("key"))
    );
}
