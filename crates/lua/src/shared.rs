//! How the binding reaches a session that the host owns.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use archext::client::Session;

/// A handle to the host's [`Session`].
///
/// `Arc<Mutex<T>>` and `Rc<RefCell<T>>` are such handles, where `T` is a session, a
/// [`Connection`](archext::client::Connection), or a type of yours with `AsMut<Session>`.
/// Implement it for any other kind of lock.
pub trait SharedSession: Clone + 'static {
    /// Lends the session. `action` is brief, does no IO and runs no Lua code.
    ///
    /// For its part, the host must not call into Lua while it holds the session.
    fn with_session<R>(&self, action: impl FnOnce(&mut Session) -> R) -> R;
}

impl<T: AsMut<Session> + 'static> SharedSession for Arc<Mutex<T>> {
    fn with_session<R>(&self, action: impl FnOnce(&mut Session) -> R) -> R {
        action(lock(self).as_mut())
    }
}

impl<T: AsMut<Session> + 'static> SharedSession for Rc<RefCell<T>> {
    fn with_session<R>(&self, action: impl FnOnce(&mut Session) -> R) -> R {
        action(self.borrow_mut().as_mut())
    }
}

/// A session is whole between any two calls, so another thread's panic need not spread to Lua.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
