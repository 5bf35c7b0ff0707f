//! `C_ArchCore` and its enum.

use archext::client::{Agreement, RequestId, Session};
use archext::{Capabilities, ResultCode};
use mlua::{IntoLuaMulti, Lua, MaybeSend, MultiValue, Result, Value};

use crate::shared::SharedSession;
use crate::values::{text_ids, Namespace, Text};

pub(crate) fn define(
    globals: &Namespace<'_>,
    session: &(impl SharedSession + MaybeSend),
    wake: impl Fn() + MaybeSend + 'static,
) -> Result<()> {
    let results = ResultCode::ALL.iter().map(|result| (result.name(), result.0));
    globals.child("Enum")?.define_enum("ArchCoreResult", results)?;
    let arch_core = globals.child("C_ArchCore")?;

    let getters = Getters { namespace: &arch_core, session };
    getters.plain("IsAvailable", |session| session.agreement().is_some())?;
    getters.plain("GetPendingMessages", Session::pending_messages)?;
    getters.plain("GetSentMessages", Session::sent_messages)?;
    getters.plain("GetLastRequestId", |session| session.last_message_id().map(RequestId::get))?;
    getters.plain("GetLanguage", |session| Some(session.agreement()?.language?.to_string()))?;
    getters.plain("GetLanguages", |session| {
        let languages = session.agreement().into_iter().flat_map(|agreed| &agreed.languages);
        languages.map(ToString::to_string).collect::<Vec<_>>()
    })?;
    getters.agreed(
        "GetCapabilities",
        |agreed| agreed.capabilities.clone(),
        |lua, granted| lua.create_table_from(granted.unwrap_or(Capabilities::NONE).iter()),
    )?;
    getters.agreed(
        "GetLimits",
        |agreed| {
            let (max_payload, rate) = (agreed.limits.max_payload, agreed.limits.rate);
            [("maxPayload", max_payload), ("burst", rate.burst), ("perSecond", rate.per_second)]
        },
        |lua, limits| limits.map(|limits| lua.create_table_from(limits)).transpose(),
    )?;
    getters.agreed(
        "GetServerSoftware",
        |agreed| (agreed.software.as_str().to_owned(), agreed.version.major, agreed.version.minor),
        |lua, server| match server {
            Some(server) => server.into_lua_multi(lua),
            None => Ok(MultiValue::from_iter([Value::Nil])),
        },
    )?;

    let shared = session.clone();
    arch_core.define("HasCapability", move |_, name: Text| {
        Ok(shared.with_session(|session| session.agreement()?.capabilities.version(name.as_str()?)))
    })?;

    let shared = session.clone();
    arch_core.define("RequestTexts", move |_, (kind, ids): (Text, Value)| {
        let request = kind.as_str().zip(text_ids(&ids));
        let id = request.and_then(|(kind, ids)| {
            shared
                .with_session(|session| session.request_texts(session.text_kind(kind)?, &ids).ok())
        });
        if id.is_some() {
            wake();
        }
        Ok(id.map(RequestId::get))
    })?;
    Ok(())
}

/// Defines functions that copy something out of the session, and give it to Lua afterwards.
struct Getters<'a, S> {
    namespace: &'a Namespace<'a>,
    session: &'a S,
}

impl<S: SharedSession + MaybeSend> Getters<'_, S> {
    fn plain<T: IntoLuaMulti + 'static>(&self, name: &str, read: fn(&Session) -> T) -> Result<()> {
        let session = self.session.clone();
        let getter = move |_: &Lua, ()| Ok(session.with_session(|session| read(session)));
        self.namespace.define(name, getter).map(drop)
    }

    /// `convert` gets `None` if there is no agreement.
    fn agreed<T: 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &str,
        read: fn(&Agreement) -> T,
        convert: fn(&Lua, Option<T>) -> Result<R>,
    ) -> Result<()> {
        let session = self.session.clone();
        let getter = move |lua: &Lua, ()| {
            convert(lua, session.with_session(|session| session.agreement().map(read)))
        };
        self.namespace.define(name, getter).map(drop)
    }
}
