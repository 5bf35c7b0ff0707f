use super::short::ascii_text;

/// What a text is about, and so what its id means (§6).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TextKind {
    /// `npc_name`, by spawn id, which is the NPC's CID less `0x4000_0000`.
    NpcName,
    /// `monster_name`, by template id.
    MonsterName,
    /// `item_name`, by template id.
    ItemName,
    /// `item_desc`, by template id.
    ItemDesc,
    /// `quest_name`, by template id.
    QuestName,
    /// `quest_desc`, by template id.
    QuestDesc,
    /// `skill_name`, by template id.
    SkillName,
    /// `region_name`, by region id.
    RegionName,
    /// `npc_dialog`, which is reserved but may be asked for.
    NpcDialog,
    /// A host's own kind, by its name on the wire. A server serves those that its
    /// [`Config::text_kinds`](crate::server::Config::text_kinds) lists.
    Own(&'static str),
}

/// A name that is no [`TextKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown kind of text; the kinds are {:?}", TextKind::ALL)]
#[non_exhaustive]
pub struct UnknownTextKind;

impl TextKind {
    /// Every kind of §6.
    pub const ALL: &[Self] = &[
        Self::NpcName,
        Self::MonsterName,
        Self::ItemName,
        Self::ItemDesc,
        Self::QuestName,
        Self::QuestDesc,
        Self::SkillName,
        Self::RegionName,
        Self::NpcDialog,
    ];

    /// Finds a kind of §6 by its exact name. For a `&str` there is also [`str::parse`].
    ///
    /// # Errors
    /// No kind has that name.
    pub fn from_bytes(name: &[u8]) -> Result<Self, UnknownTextKind> {
        Self::find(name, &[]).ok_or(UnknownTextKind)
    }

    /// Finds a kind of §6, or else one of a host's `own`.
    pub(crate) fn find(name: &[u8], own: &[Self]) -> Option<Self> {
        Self::ALL.iter().chain(own).copied().find(|kind| kind.as_str().as_bytes() == name)
    }

    /// Its name on the wire and in the `localized_text` table.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::NpcName => "npc_name",
            Self::MonsterName => "monster_name",
            Self::ItemName => "item_name",
            Self::ItemDesc => "item_desc",
            Self::QuestName => "quest_name",
            Self::QuestDesc => "quest_desc",
            Self::SkillName => "skill_name",
            Self::RegionName => "region_name",
            Self::NpcDialog => "npc_dialog",
            Self::Own(name) => name,
        }
    }
}

ascii_text!(TextKind, UnknownTextKind);
