//! The arguments of each event.

use archext::addon::Event;
use archext::client::{AddonMessage, RequestId, Texts};
use archext::Name;
use mlua::{IntoLuaMulti, Lua, MultiValue, Result};

pub(crate) fn arguments(lua: &Lua, event: Event) -> Result<MultiValue> {
    let number = |id: Option<RequestId>| id.map_or(0, RequestId::get);
    let utf8 = |name: Option<Name>| name.map(|name| name.to_utf8()).unwrap_or_default();
    match event {
        Event::Message(AddonMessage {
            prefix,
            channel,
            sender,
            sender_cid,
            target,
            payload,
            ..
        }) => {
            let (prefix, text) = (prefix.as_str(), lua.create_string(&payload)?);
            // World of Warcraft has four values about named channels in the middle.
            (prefix, text, channel.name(), utf8(sender), utf8(target), 0, 0, "", 0, sender_cid)
                .into_lua_multi(lua)
        }
        Event::Ready { software, version } => {
            (software.as_str(), version.major, version.minor).into_lua_multi(lua)
        }
        Event::Failed { prefix, result, id } => {
            (prefix, result.0, result.name(), number(id)).into_lua_multi(lua)
        }
        Event::LanguageChanged { language, languages } => {
            (language.as_str(), languages).into_lua_multi(lua)
        }
        Event::Texts(Texts { id, language, kind, texts, .. }) => {
            (number(id), language.as_str(), kind.as_str(), lua.create_table_from(texts)?)
                .into_lua_multi(lua)
        }
    }
}
