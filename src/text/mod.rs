//! Localised texts (§6): where they come from, and which one a player gets.
//!
//! [`resolve`] is the fallback chain. The server uses it for TEXT_REQUEST, and a host calls it for
//! the names in its own packets, for classic clients too. It reads from a [`TextSource`]: the
//! host's own tables, or a [`Catalogue`].
//!
//! ```
//! use archext::text::{self, Catalogue};
//! use archext::TextKind::QuestName;
//!
//! let mut texts = Catalogue::new();
//! texts.insert(QuestName, 7, None, "The Lost Oar")?;
//! texts.insert(QuestName, 7, Some("fr".parse()?), "La rame perdue")?;
//!
//! assert_eq!(text::resolve(&texts, "fr-CA".parse()?, QuestName, 7), "La rame perdue");
//! assert_eq!(text::resolve(&texts, "ko".parse()?, QuestName, 7), "The Lost Oar");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalogue;
mod fallback;
mod titles;

pub use catalogue::{Catalogue, Conflict};
pub use fallback::{resolve, TextSource};
pub use titles::Titles;
