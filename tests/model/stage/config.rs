//! The model's settings and texts, in the crate's terms.

use std::sync::{Arc, LazyLock};

use archext::server::Config;
use archext::text::{Catalogue, Titles};
use archext::{Limits, Rate};

use crate::reference::server::{Settings, SOFTWARE_NAME};
use crate::reference::texts::{self, IDS, KINDS, TITLES, TRANSLATED};
use crate::reference::{bucket, language};

static CATALOGUE: LazyLock<Arc<Catalogue>> = LazyLock::new(|| {
    let mut catalogue = Catalogue::new();
    for (name, id) in KINDS.iter().flat_map(|kind| (0..IDS).map(move |id| (kind, id))) {
        let kind = name.parse().unwrap();
        catalogue.insert(kind, id, None, texts::original(id)).unwrap();
        for code in TRANSLATED {
            let row = texts::row(name, id, code).unwrap_or_default();
            catalogue.insert(kind, id, code.parse().ok(), &row).unwrap();
        }
    }
    for code in TRANSLATED {
        let section = |name| {
            let entries = TITLES.iter().filter(|entry| entry[..2] == [code, name]);
            entries.map(|entry| (entry[2].to_owned(), entry[3].to_owned())).collect()
        };
        let (names, titles, suffixes) = (section("names"), section("titles"), section("suffixes"));
        catalogue.set_titles(code.parse().unwrap(), Titles { names, titles, suffixes });
    }
    Arc::new(catalogue)
});

pub fn rate(bucket::Rate { burst, per_second }: bucket::Rate) -> Rate {
    Rate { burst, per_second }
}

pub fn limits(settings: &Settings) -> Limits {
    Limits { max_payload: settings.max_payload, rate: rate(settings.message_rate) }
}

pub fn server_config(settings: &Settings) -> Config {
    let mut config = Config::default();
    config.software = SOFTWARE_NAME.into();
    config.capabilities = settings.capabilities.parse().unwrap();
    config.limits = limits(settings);
    config.default_language = language::DEFAULT.parse().unwrap();
    config.languages = language::OFFERED.iter().map(|code| code.parse().unwrap()).collect();
    config.texts = CATALOGUE.clone();
    config.tables_fingerprint = settings.fingerprint.parse().ok();
    config.set_language_rate = rate(settings.language_rate);
    config.text_request_rate = rate(settings.text_rate);
    config.abuse_report_interval = settings.abuse_interval;
    config.reserve = settings.reserve;
    config.report_messages = true;
    let link = &mut config.link;
    [link.game_budget, link.reply_budget, link.delivery_budget] = settings.budgets;
    config
}
