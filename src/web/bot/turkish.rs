//! The bot page in Turkish. A duration never takes a suffix here, since that would depend on its unit.

use std::time::Duration;

use kibar_core::config::{Pages, RobotsForFeeds, RobotsUnreachable};
use kibar_core::limits::{ARTICLE_PAGE_BYTES, PAGE_BYTES, SHORT_SUMMARY_CHARS};
use kibar_core::politeness::host::backoff::LONGEST_PERSONAL_PAUSE;
use kibar_core::politeness::host::backoff::*;
use kibar_core::politeness::platform::{LONGEST_PLATFORM_PAUSE, REFUSING_HOSTS};
use kibar_core::politeness::robots::{LONGEST_DELAY, ROBOTS_LIFETIME, ROBOTS_RETRY};
use kibar_core::politeness::source_backoff::SOURCE_BACKOFF;
use kibar_core::sources::icon::ICON_REMEMBERED;
use kibar_core::sources::page::FAILURE_REMEMBERED;
use kibar_core::time::DoublingWait;
use maud::{Markup, html};

use super::facts::{Facts, in_units};

fn span(span: Duration) -> String {
    let (count, unit) = in_units(span);
    format!("{} {}", count.to_string().replace('.', ","), ["gün", "saat", "dakika", "saniye"][unit])
}

fn doubling(wait: DoublingWait) -> String {
    format!("{} bekleriz; sorun sürdükçe bu süre ikiye katlanır ve en çok {} olur", span(wait.first), span(wait.cap))
}

pub fn text(facts: &Facts) -> Markup {
    let Facts { config, policy, boldest, name, .. } = *facts;
    html! {
        header { h1 { (name) " hakkında" } a href="#en" lang="en" { "English" } }
        p { "Büyük olasılıkla sunucunuzun kayıtlarında şu ada rastladınız:" }
        (facts.user_agent)
        p { (name) ", okurlar yeni yazılardan haberdar olsun diye sitelerin yayımladığı akışları (RSS, Atom) ve haber site "
            "haritalarını yoklar. Sitenizi baştan sona taramaz, yazıların içindeki bağlantıları izlemez." }

        h2 { "Bizi engellemek ya da yavaşlatmak için" }
        p { "robots.txt dosyanıza şu iki satırı eklerseniz en geç " (span(ROBOTS_LIFETIME)) " içinde akışlarınızı da sayfalarınızı da okumayı bırakırız:" }
        (facts.block)
        p { "İstekler arasında daha uzun beklememiz için:" }
        (facts.slow)
        p { "Adımızı anan bir grup " code { "*" } " grubunuzun yerini alır; bizim için de geçerli olmasını istediğiniz Disallow satırlarını orada yineleyin." }
        @if let Some(contact) = &facts.contact {
            p { "Bize yazabilirsiniz de: " (contact) ". Sitenizi okumayı hemen bırakabilir, daha seyrek gelebilir, yalnızca "
                "seçtiğiniz akışı kullanabilir ya da elimizdeki kayıtları silebiliriz." }
        }

        h2 { "Neleri indiririz" }
        ul {
            li { "robots.txt dosyanızı ve abone olunmuş akışlarla site haritalarını." }
            li { "Bir kişinin, akışlarını bulmak ya da abone olmadan önce bakmak için adresini verdiği sayfayı ya da akışı." }
            li { "Site haritasından yalnızca son " (span(policy.sitemap_window.0)) " içinde yayımlanan ya da son ziyaretimizden "
                 "beri eklenen adresleri alırız; arşivinize dokunmayız." }
            li { @match boldest.pages {
                Pages::Never if policy.full_text => "Yazı sayfalarını kendiliğimizden okumayız.",
                Pages::Never => "Yazı sayfalarını hiç okumayız.",
                Pages::MissingImage => "Akışta görseli ya da başlığı olmayan bir yazının sayfasını bir kez okuruz.",
                Pages::New => "Başlığı, açıklaması, görseli ve yazarı için her yeni yazının sayfasını bir kez okuruz.",
            } @if boldest.pages != Pages::Never {
                @if boldest.head_only { " Sayfanın başlık bölümü (head) bitince bağlantıyı kapatırız." }
                @else { " Görseli bulunca, bulamazsak " (PAGE_BYTES / 1_000_000) " MB sonra bağlantıyı kapatırız." }
                " Görselin kendisini indirmeyiz. robots meta etiketindeki ya da X-Robots-Tag başlığındaki noindex, none, nosnippet, "
                "max-snippet:0, noimageindex ve max-image-preview:none değerleri sayfadan aldıklarımızı sınırlar."
            } }
            @if policy.full_text {
                li { "Bir okur yazının tam metnini istediğinde ya da akış bunun için işaretlenmişse sayfanın tamamını (en çok "
                     (ARTICLE_PAGE_BYTES / 1_000_000) " MB) okuruz. Sayfada noindex ya da noarchive yoksa bu metni saklarız." }
            }
            li { @if boldest.icons { "Sitenizin simgesini " (span(ICON_REMEMBERED)) " içinde bir kez indiririz." } @else { "Site simgesi indirmeyiz." } }
            li { @if policy.private_sources { "Parolalı bir akışı yalnızca kendi abonesinin verdiği bilgilerle okuruz." }
                 @else { "Hiçbir yerde oturum açmayız." } " Çerez göndermeyiz." }
            @if policy.guess_feeds { li { "Bir kişi sitenizi eklediğinde site hiçbir akış belirtmiyorsa, /feed gibi en çok altı olağan yolu deneriz." } }
            @if config.websub.enabled { li { "Akışınız bir WebSub dağıtıcısı belirtiyorsa oraya abone olur, sizi daha seyrek yoklarız." } }
        }

        h2 { "Neleri saklarız" }
        p { "Her yazının başlığını, bağlantısını, tarihini, yazarını, görsel adresini ve "
            @if policy.store_content { "akışınızda yer alan metnini saklarız. " }
            @else { "en çok " (SHORT_SUMMARY_CHARS) " karakterlik bir özetini saklarız; "
                @if facts.text_remains { "yeni yazıların tam metnini saklamayız, ancak önceden kalan bazı metinler hâlâ elimizdedir. " }
                @else { "yazının tam metnini saklamayız. " } }
            "Akışınızdan çıkmış bir yazıyı, ilk görüşümüzün üzerinden " (span(config.storage.keep.0)) " geçince sileriz." }
        @if config.stories.enabled {
            p { "Aynı olayı anlatan başlıkları bir araya getirir, kaynaklarına bağlantı vererek üç maddede özetleriz."
                @if config.stories.endpoint.is_some() { " Bu özet için başlıklar ve kısa açıklamalar bir dil modeline verilir." } }
            p { "Metinlerinizin özetlere girmesini ve bir modele verilmesini istemiyorsanız robots.txt dosyanıza "
                code { "Content-Signal: ai-input=no" } " satırını ya da robots meta etiketine veya X-Robots-Tag başlığına "
                code { "noai" } " değerini ekleyin; bize yazmanız da yeterlidir. Haberin kaynakları arasında yine bağlantınızla yer alırsınız." }
        }
        @if config.bot.no_ai_training { p { "Okuduklarımızın hiçbiri yapay zekâ modellerinin eğitiminde kullanılmaz." } }

        h2 { "Ne sıklıkla geliriz" }
        ul {
            li { "Bir akışı iki kez yoklamamız arasında en az " (span(policy.interval.0)) " geçer"
                 @if policy.max_interval > policy.interval { "; seyrek güncellenen akışlarda bu süre " (span(policy.max_interval.0)) " olabilir" }
                 ". ETag ve Last-Modified değerlerinizi geri göndeririz; değişmemiş bir akış için 304 yanıtı yeter." }
            li { "Bir kişi, bir akışın daha erken yoklanmasını ya da baştan indirilmesini isteyebilir. Bu istekte de aşağıdaki aralara ve istediğiniz beklemelere uyarız." }
            li { "Aynı anda tek istek göndeririz. Her yanıttan sonra " (span(policy.page_gap.0)) ", iki akış arasında "
                 (span(policy.feed_gap.0)) " bekleriz." }
            @if config.most_parallel() > 1 {
                li { "İzin veren birkaç siteye, her biri bu aralara uyan en çok " (config.most_parallel()) " isteği aynı anda göndeririz. "
                     "Crawl-delay ya da bir ret yanıtı bunu yeniden bire indirir." }
            }
            li { "Aynı alan adının altındaki farklı sitelere gönderdiğimiz istekler arasında en az " (span(boldest.platform_gap.0)) " olur." }
            @if boldest.pages != Pages::Never { li { (span(policy.interval.0)) " içinde en çok " (policy.pages_per_round) " sayfa okuruz." } }
            li { @if policy.quick_add {
                "Biri bir akış ekleyip sonucunu beklerken gönderdiğimiz birkaç istekte Crawl-delay uygulanmaz; simgeyi de "
                "adımızı anan bir grup yasaklamadıkça indiririz."
            } @else { "Yeni bir akış eklenirken de aynı kurallara uyarız." } }
            @if facts.has_quicker_hosts {
                li { "Birkaç siteye, elle yaptığımız bir ayarla daha sık geliriz. En hızlı ayarda iki yoklama arasında " (span(boldest.interval.0))
                     ", her yanıttan sonra " (span(boldest.page_gap.0)) ", iki akış arasında " (span(boldest.feed_gap.0))
                     " bekler, bir yoklama aralığında en çok " (boldest.pages_per_round) " sayfa okuruz." }
            }
        }

        h2 { "Nasıl geri çekiliriz" }
        ul {
            li { "429 yanıtı alınca sitenize yönelik bütün istekleri Retry-After süresince (en çok " (span(LONGEST_PAUSE)) ") durdururuz. "
                 "Süre belirtilmemişse " (doubling(REFUSAL_PAUSE)) ". Ayrıca " (1 << MOST_DOUBLINGS) " kata kadar yavaşlarız." }
            li { "429 yanıtı bir kişinin özel akışı ya da yalnızca elle yazdığı bir adres için verilmişse o adres bekler. "
                 "Öteki isteklere en çok " (span(LONGEST_PERSONAL_PAUSE)) " ara veririz." }
            li { "Bir alan adının altındaki " (REFUSING_HOSTS) " site 429 verirse ve yanıtların yarısı 429 olursa bütün alan adı için yavaşlar, her seferinde en çok "
                 (span(LONGEST_PLATFORM_PAUSE)) " ara veririz." }
            @if policy.slow_on_403 { li { "Bir akış için verilen 403 yanıtını 429 sayarız. Sayfa için verilirse sayfa isteklerine ara verir ve onları seyreltiriz." } }
            li { "429 ve 503 yanıtlarındaki Retry-After süresine o akış için en çok " (span(LONGEST_RETRY_AFTER)) " boyunca uyarız." }
            li { "Hata veren bir akış için " (doubling(SOURCE_BACKOFF)) ". 410 yanıtından sonra o akışa gelmeyiz." }
            li { "Art arda " (DOWN_AFTER) " akışınız hata verirse bütün site için " (doubling(DOWN_PAUSE)) "." }
            @if boldest.pages != Pages::Never { li { "Bulunamayan bir sayfayı " (span(FAILURE_REMEMBERED)) " boyunca yeniden istemeyiz." } }
        }

        h2 { "robots.txt dosyasını nasıl okuruz" }
        ul {
            li { "RFC 9309'a uyarız. " code { (name) } " adını anan gruplar varsa onlar, yoksa " code { "*" } " grubu geçerlidir." }
            li { @match policy.robots_for_feeds {
                RobotsForFeeds::All => "Bu kurallar, akışlar dâhil indirdiğimiz her şeyi kapsar.",
                RobotsForFeeds::Named => "* grubu sayfaları, site haritalarını ve simgeleri kapsar. Akışlara bir kişi abone olduğu için onları yalnızca adımızı anan bir grup durdurur.",
            } }
            li { "Crawl-delay ve Request-rate değerlerine uyarız (en çok " (span(LONGEST_DELAY)) ")."
                 @if let Some(cap) = policy.feed_delay_cap.0 { " Akışlar için bu bekleme en çok " (span(cap)) " sürer." } }
            li { @match policy.robots_unreachable {
                RobotsUnreachable::Allow => "robots.txt dosyasına ulaşılamadığı sürece elimizdeki son kopyaya uyarız.",
                RobotsUnreachable::Deny => "robots.txt dosyasına ulaşılamadığı sürece hiçbir şey indirmeyiz.",
            } " Yeniden denemeden önce " (doubling(ROBOTS_RETRY)) "." }
        }

        h2 { "Gelenin biz olduğumuzu nasıl anlarsınız" }
        ul {
            li { @if let Some(directory) = &facts.directory { "Her isteğimiz imzalıdır (Web Bot Auth, RFC 9421). Anahtarlarımız şu adrestedir: " (directory) }
                 @else { "İsteklerimiz imzalı değildir." } }
            @if let Some(addresses) = &facts.addresses { li { "İstekler şu adreslerden gelir: " (addresses) "." } }
            li { @if policy.ipv4_only { "Sitenize yalnızca IPv4 üzerinden bağlanırız." } @else { "Sitenize IPv4 ya da IPv6 üzerinden bağlanırız." } }
        }
    }
}
