//! The demo's sample sites. All their names and news are invented.

use actix_web::{HttpRequest, HttpResponse};
use kibar_actors::wall_clock;
use kibar_core::time::HOUR;

/// Each host, its source's path, and what it is there to show.
pub const SITES: [(&str, &str, &str); 6] = [
    (
        "gazete.test",
        "/rss",
        "A Turkish paper in windows-1254 with Crawl-delay: 2. Its entries get their images from their pages.",
    ),
    ("ajans.test", "/news-sitemap.xml", "A news sitemap. Its archive is left alone."),
    ("liman.test", "/feed.json", "A JSON Feed. Its robots.txt shuts out crawlers, so its pages and icon are not read."),
    ("blog.test", "/atom.xml", "A blog that is polled twice, and answers 304 the second time."),
    ("busy.test", "/rss", "A host that says 429, and is left alone for as long as it asks."),
    ("closed.test", "/rss", "A robots.txt that names the bot, which stops even a subscribed feed."),
];

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\xc0\x20\x20\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

pub async fn answer(request: HttpRequest) -> HttpResponse {
    let host = request.connection_info().host().split(':').next().unwrap_or_default().to_owned();
    let ago = |hours: u32| wall_clock() - HOUR * hours;
    let ok = |content_type: &str, body: String| HttpResponse::Ok().content_type(content_type).body(body);
    match (host.as_str(), request.path()) {
        ("gazete.test", "/robots.txt") => ok("text/plain", "User-agent: *\nCrawl-delay: 2\n".into()),
        ("gazete.test", "/rss") => {
            let feed = format!(
                "<rss version='2.0'><channel><title>Örnek Gazete</title><link>/</link>\
                 <item><title>Lodos nedeniyle Boğaz'da vapur seferleri iptal edildi</title><link>/lodos</link><pubDate>{}</pubDate>\
                 <description>Şiddetli lodos yüzünden Boğaz hattındaki vapur seferleri sabah saatlerinde durduruldu.</description></item>\
                 <item><title>Çarşıda ışık & müzik şenliği başlıyor</title><link>/senlik</link><pubDate>{}</pubDate></item>\
                 </channel></rss>",
                ago(1),
                ago(5)
            );
            HttpResponse::Ok().content_type("text/xml; charset=windows-1254").body(encoding_rs::WINDOWS_1254.encode(&feed).0.into_owned())
        }
        ("gazete.test", page @ ("/lodos" | "/senlik")) => {
            ok("text/html", format!("<html><head><meta property='og:image' content='/foto{page}.jpg'></head><body>…</body></html>"))
        }
        ("gazete.test" | "blog.test", "/favicon.ico") => HttpResponse::Ok().body(GIF),
        ("ajans.test", "/news-sitemap.xml") => ok(
            "application/xml",
            format!(
                "<urlset><url><loc>/vapur</loc><image:image><image:loc>/vapur.jpg</image:loc></image:image><news:news>\
                 <news:title>İstanbul'da lodos: Boğaz'da vapur seferlerine iptal</news:title>\
                 <news:publication_date>{}</news:publication_date></news:news></url>\
                 <url><loc>/arsiv/1998</loc><lastmod>1998-04-23</lastmod></url></urlset>",
                ago(2)
            ),
        ),
        ("liman.test", "/robots.txt") => ok("text/plain", "User-agent: *\nDisallow: /\n".into()),
        ("liman.test", "/feed.json") => HttpResponse::Ok().json(serde_json::json!({
            "version": "https://jsonfeed.org/version/1.1",
            "title": "Liman Haber",
            "items": [{
                "id": "1",
                "url": "/seferler",
                "title": "Boğaz'da vapur seferleri lodos yüzünden iptal",
                "summary": "Rüzgârın hızı saatte 70 kilometreye ulaştı. Seferlerin akşam yeniden başlaması bekleniyor.",
                "date_published": ago(3),
            }],
        })),
        ("blog.test", "/atom.xml") if request.headers().contains_key("If-None-Match") => HttpResponse::NotModified().finish(),
        ("blog.test", "/atom.xml") => HttpResponse::Ok().insert_header(("ETag", "\"1\"")).body(format!(
            "<feed xmlns='http://www.w3.org/2005/Atom'><title>Workshop notes</title><entry><id>1</id><title>Mending a paper lantern</title>\
             <link href='/lantern'/><updated>{}</updated><content type='html'>&lt;img src='/lantern.jpg'></content></entry></feed>",
            ago(30)
        )),
        ("busy.test", "/rss") => HttpResponse::TooManyRequests().insert_header(("Retry-After", "3600")).finish(),
        ("closed.test", "/robots.txt") => ok("text/plain", "User-agent: Kibar\nDisallow: /\n".into()),
        _ => HttpResponse::NotFound().finish(),
    }
}
