//! The table for Turkish. Folding makes an i of every ı.

use super::{Counted, Language, Words};

#[rustfmt::skip]
pub static TURKISH: Language = Language {
    tag: "tr",
    own_letters: "ğış",
    own_words: Words("ve bir ile için bu da de daki deki dan ta te nda nde nin oldu ölü öldü etti geldi yüzde"),
    empty_words: Words(
        "pazartesi sali carsamba persembe cuma cumartesi \
         ama ancak artik bile bir biri boyle bu bugun cok da daha de degil diye dedi en gibi gore hem her icin ile ilgili \
         ise iste kadar karsi ki kim mi mu nasil ne neden nedeniyle nedir nerede o olan olarak oldu olacak once sonra su \
         tum var ve veya ya yeni yine yok yuzunden etti edildi ediyor geldi yapti yapildi aciklama aciklamasi acikladi \
         aciklandi belli dakika son flas haber haberi haberleri canli devami tiklayin tiklayiniz lutfen",
    ),
    before_a_place: Words(""),
    endings_of_a_place: Words("da de ta te nda nde daki deki taki teki"),
    numbers: &[
        ("bir", 1), ("iki", 2), ("üç", 3), ("dört", 4), ("beş", 5), ("alti", 6), ("yedi", 7), ("sekiz", 8),
        ("dokuz", 9), ("on", 10), ("yirmi", 20), ("otuz", 30), ("kirk", 40), ("elli", 50), ("altmiş", 60),
        ("yetmiş", 70), ("seksen", 80), ("doksan", 90), ("yüz", 100), ("bin", 1_000), ("bine", 1_000), ("bini", 1_000),
        ("binden", 1_000), ("milyon", 1_000_000), ("milyona", 1_000_000), ("milyonu", 1_000_000),
        ("milyar", 1_000_000_000), ("milyara", 1_000_000_000), ("milyari", 1_000_000_000),
        ("trilyon", 1_000_000_000_000),
        ("ikiye", 2), ("ikisi", 2), ("üçe", 3), ("üçü", 3), ("dörde", 4), ("dördü", 4), ("beşe", 5), ("beşi", 5),
        ("altiya", 6), ("yediye", 7), ("sekize", 8), ("dokuza", 9), ("yirmiye", 20), ("otuza", 30), ("kirka", 40),
        ("elliye", 50), ("altmişa", 60), ("yetmişe", 70), ("seksene", 80), ("doksana", 90),
    ],
    vague_amounts: Words("onlarca yüzlerce binlerce milyonlarca milyarlarca"),
    counted: &[
        (Counted::Dead, Words("ölü öldü* ölen* ölüm* kaybetti kaybed* kaybi yitir* can şehit bilanço*")),
        (Counted::Injured, Words("yarali* yaralan*")),
        (Counted::Missing, Words("kayip mahsur")),
        (Counted::Detained, Words("gözalt*")),
        (Counted::Arrested, Words("tutukl*")),
    ],
    before_a_measure: Words("yüzde saat"),
    after_a_measure: Words(
        "yaş yaşinda* yil* ay aylik hafta* gün* saat* dakika* km kilometre* metre* kat* büyüklü* şiddet* il ilde ilçe* \
         araç* otomobil* ayri lira* ocak şubat mart nisan mayis haziran temmuz ağustos eylül ekim kasim aralik",
    ),
    before_a_count: Words("sayisi kaybi bilanço"),
    after_a_count: Words("kişi* işçi* asker* çocuk* kadin* yolcu* şüpheli* vatandaş*"),
    endings_of_a_former_count: Words("den dan ten tan"),
    common_openers: Words("olay polis jandarma ayrica henüz bölge hükümet mahkeme karar yetkili toplam birçok bazi"),
    endings_of_common_words: Words("ler lar leri lari lere lara de da te ta den dan nin nun nün ma me mayi meyi si lik"),
    conjunctions: Words("ve ancak"),
    breaking: &[
        "son dakika haberine göre", "son dakika haberleri", "son dakika haberi", "son dakika haber", "son dakika gelişmesi", "son dakika",
        "sondakika", "flaş haber", "flaş gelişme", "flaş", "sicak gelişme", "özel haber",
    ],
    live: &["canli anlatim", "canli yayin", "canli blog", "canli"],
    bait: &[
        "tiklayin", " o ", "ne zaman", "işte detay", "işte ayrinti", "işte tüm", "işte son", "işte merak", "haberimizde",
        "haberin detay", "haberin devami", "detaylar geliyor", "ayrintilar geliyor", "merak edil", "son gelişmeler",
        "bakin ne", "görenler",
    ],
    read_more: &[
        "haberin devami için tiklayiniz", "haberin devami için tiklayin", "devami için tiklayiniz", "devami için tiklayin",
        "devamini okumak için tiklayiniz", "devamini okumak için tiklayin", "ayrintilar için tiklayiniz",
        "ayrintilar için tiklayin", "detaylar için tiklayiniz", "detaylar için tiklayin",
    ],
    desks: Words("redaksiyon"),
    desk_words: Words("merkezi masasi servisi"),
    opinion_sections: Words("yazar yazarlar yazarlarimiz kose-yazisi kose-yazilari kose-yazarlari yorum gorus"),
    live_sections: Words("canli canli-anlatim canli-blog"),
};
