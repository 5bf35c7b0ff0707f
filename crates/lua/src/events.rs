//! The arguments of each event.

use archext::addon::Event;
use archext::client::{AddonMessage, RequestId, Texts};
use archext::Name;
use mlua::{IntoLuaMulti, Lua, MultiValue, Result, Value};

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
            let text = |bytes: &[u8]| lua.create_string(bytes).map(Value::String);
            // Converting a tuple of ten would make the whole event 30% slower.
            Ok(MultiValue::from_vec(vec![
                text(prefix.as_str().as_bytes())?,
                text(&payload)?,
                text(channel.name().as_bytes())?,
                text(utf8(sender).as_bytes())?,
                text(utf8(target).as_bytes())?,
                // World of Warcraft has these four about named channels.
                Value::Integer(0),
                Value::Integer(0),
                text(b"")?,
                Value::Integer(0),
                Value::Integer(sender_cid.into()),
            ]))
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
