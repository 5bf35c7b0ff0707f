//! `C_ChatInfo` and its enums.

use std::sync::{Arc, Mutex};

use archext::addon::{self, Interface, RegisterResult, SendResult};
use mlua::{MaybeSend, Result};

use crate::shared::{lock, SharedSession};
use crate::values::{Namespace, Text};

pub(crate) fn define_prefixes(
    globals: &Namespace<'_>,
    interface: &Arc<Mutex<Interface>>,
) -> Result<()> {
    let results = RegisterResult::ALL.iter().map(|result| (result.name(), result.code()));
    globals.child("Enum")?.define_enum("RegisterAddonMessagePrefixResult", results)?;
    let chat_info = globals.child("C_ChatInfo")?;

    let shared = Arc::clone(interface);
    let register = chat_info.define("RegisterAddonMessagePrefix", move |_, prefix: Text| {
        let result = lock(&shared).register(prefix.argument());
        Ok((result.is_registered(), result.code()))
    })?;
    globals.table.raw_set("RegisterAddonMessagePrefix", register)?;

    let shared = Arc::clone(interface);
    chat_info.define("IsAddonMessagePrefixRegistered", move |_, prefix: Text| {
        Ok(lock(&shared).is_registered(prefix.argument()))
    })?;

    let shared = Arc::clone(interface);
    chat_info.define("GetRegisteredAddonMessagePrefixes", move |lua, ()| {
        let prefixes: Vec<_> = lock(&shared).prefixes().collect();
        lua.create_sequence_from(prefixes.iter().map(|prefix| prefix.as_str()))
    })?;
    Ok(())
}

pub(crate) fn define_send(
    globals: &Namespace<'_>,
    session: impl SharedSession + MaybeSend,
    wake: impl Fn() + MaybeSend + 'static,
) -> Result<()> {
    let results = SendResult::ALL.iter().map(|result| (result.name(), result.code()));
    globals.child("Enum")?.define_enum("SendAddonMessageResult", results)?;
    let chat_info = globals.child("C_ChatInfo")?;

    let send =
        chat_info.define("SendAddonMessage", move |_, texts: (Text, Text, Text, Text)| {
            let texts = <[Text; 4]>::from(texts);
            let [prefix, text, chat_type, target] = texts.each_ref().map(Text::argument);
            let result = session.with_session(|session| {
                addon::send_message(session, prefix, text, chat_type, target)
            });
            if result == SendResult::Success {
                wake();
            }
            Ok(result.code())
        })?;
    chat_info.table.raw_set("SendAddonMessageLogged", &send)?;
    globals.table.raw_set("SendAddonMessage", send)
}
