//! The accounts. All that one holds is its language, so one that has none takes no memory.

use std::collections::BTreeMap;
use std::mem;

use archext::Language;

/// At least so many of the accounts last used keep their language, and at most twice as many.
/// Refusing new accounts instead would let a load test lock everybody out.
const REMEMBERED: usize = 20_000;

#[derive(Default)]
pub(super) struct Accounts {
    recent: BTreeMap<Box<str>, Language>,
    older: BTreeMap<Box<str>, Language>,
}

impl Accounts {
    pub(super) fn load(&mut self, account: &str) -> Option<Language> {
        let language = *self.recent.get(account).or_else(|| self.older.get(account))?;
        self.save(account, language);
        Some(language)
    }

    pub(super) fn save(&mut self, account: &str, language: Language) {
        self.recent.insert(account.into(), language);
        if self.recent.len() == REMEMBERED {
            self.older = mem::take(&mut self.recent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_accounts_long_unused_are_forgotten() {
        let (mut accounts, german) = (Accounts::default(), "de".parse().unwrap());
        accounts.save("regular", german);
        accounts.save("gone", german);
        for number in 0..3 * REMEMBERED {
            accounts.save(&number.to_string(), Language::ENGLISH);
            if number % (REMEMBERED - 1) == 0 {
                assert_eq!(accounts.load("regular"), Some(german));
            }
        }
        assert_eq!(accounts.load("gone"), None);
        assert!(accounts.recent.len() + accounts.older.len() <= 2 * REMEMBERED);
    }
}
