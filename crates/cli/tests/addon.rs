//! `archext addon`: its flags, and the game client that it plays.

mod common;

use common::{BenchRun, Scratch, Server};

const HELLO: &str = r#"
    C_ChatInfo.RegisterAddonMessagePrefix("Demo")
    local frame = CreateFrame("Frame")
    frame:RegisterEvent("ARCHCORE_EXTENSIONS_READY")
    frame:RegisterEvent("ARCHCORE_ADDON_MESSAGE_FAILED")
    frame:RegisterEvent("ARCHCORE_TEXTS")
    frame:RegisterEvent("CHAT_MSG_ADDON")
    frame:SetScript("OnEvent", function(_, event, ...) if On[event] then On[event](...) end end)
    On = {}
"#;

const GREET_EVERYWHERE: &str = r#"
    function On.ARCHCORE_EXTENSIONS_READY()
      for _, channel in ipairs(UnitName("player") == "Zoé" and { "SAY", "PARTY", "GUILD", "WHISPER" } or {}) do
        C_ChatInfo.SendAddonMessage("Demo", "", channel, "Last One")
      end
    end
    function On.CHAT_MSG_ADDON(_, _, channel, sender)
      if UnitName("player") == "Last One" then print(channel, sender, C_ArchCore.GetLanguage()) end
    end
"#;

fn greets_everywhere(flags: &[&str]) {
    let players = ["--player", "Zoé", "--player", "Bob", "--player", "Last One", "--lang", "DE"];
    let out = BenchRun::new(&[HELLO, GREET_EVERYWHERE], &[&players, flags].concat()).clean();
    let channels = ["SAY", "PARTY", "GUILD", "WHISPER"];
    assert_eq!(out, channels.map(|channel| format!("[Last One] {channel} Zoé de")));
}

#[test]
fn all_players_share_a_spot_a_party_and_a_guild_before_the_first_ready() {
    greets_everywhere(&[]);
}

#[test]
fn the_same_holds_on_a_sandbox_server() {
    let server = Server::start(&[]);
    greets_everywhere(&["--server", &server.world.to_string(), "--seconds", "3"]);
}

#[test]
fn a_sandboxs_refusal_is_the_error() {
    let server = Server::start(&[]);
    let run = BenchRun::new(&["print(1)"], &["--server", &server.login.to_string()]);
    assert!(!run.succeeded && run.out.is_empty());
    assert!(matches!(&run.errors[..], [line] if line.contains("this is the login port")));
}

#[test]
fn bad_flags_and_files_are_refused_before_anything_runs() {
    let cases: [(&[&str], _); 9] = [
        (&["--server", "127.0.0.1:0", "--classic"], "cannot be used with"),
        (&["--scenario", "1.lua", "--seconds", "1"], "cannot be used with"),
        (&["--scenario", "absent.lua"], "absent.lua"),
        (&["--player", "Zoé", "--player", "ZOÉ"], "two players are called ZOÉ"),
        (&["--player", "日本"], "Windows-1252"),
        (&["--seconds", "-1"], "from 0 up"),
        (&["--seconds", "inf"], "finite"),
        (&["--server", "127.0.0.1:0", "--texts", "texts.csv"], "cannot be used with"),
        (&["missing.lua"], "missing.lua"),
    ];
    for (flags, cause) in cases {
        let run = BenchRun::new(&["print(1)"], flags);
        assert!(!run.succeeded && run.out.is_empty() && run.errors[0].contains(cause), "{run:?}");
    }
}

#[test]
fn the_in_memory_server_takes_texts() {
    let folder = Scratch::new();
    let texts = folder.write("texts.csv", "kind,ref_id,lang,text\nitem_name,9,,Épée\n");
    let ask = "C_ArchCore.RequestTexts('item_name', { 9 })
        function On.ARCHCORE_TEXTS(_, _, _, texts) print(texts[9]) end";
    let run = BenchRun::new(&[HELLO, ask], &["--player", "A", "--texts", &texts]);
    assert_eq!(run.clean(), ["[A] Épée"]);
}

#[test]
fn a_file_loads_however_an_editor_saved_it() {
    let source = "print([[é\né]] == 'é\\né')\nerror('here')\n";
    let plain = BenchRun::new(&[source], &[]);
    assert_eq!([&plain.out[0], &plain.errors[0]], ["[Alice] true", "error: [Alice] 1.lua:3: here"]);
    let windows = format!("\u{FEFF}{}", source.replace('\n', "\r\n"));
    for saved in [windows, source.replace('\n', "\r")] {
        assert_eq!(BenchRun::new(&[saved], &[]), plain);
    }

    let utf16 = "\u{FEFF}".encode_utf16().chain(source.encode_utf16()).flat_map(u16::to_le_bytes);
    let mut utf16 = BenchRun::new(&[Vec::from_iter(utf16)], &[]);
    assert!(utf16.errors.remove(0).contains("1.lua: the game does not read UTF-16"));
    assert_eq!(utf16, plain);
}

#[test]
fn a_file_that_is_not_unicode_keeps_its_bytes() {
    let latin = BenchRun::new(&[b"-- \xE9t\xE9\nprint(('\xE9'):byte(1, -1))"], &["--player", "A"]);
    assert_eq!(latin.clean(), ["[A] 233"]);
}

#[test]
fn files_load_in_order_and_share_a_table() {
    let files = ["local name, shared = ...; shared.name = name", "print(select(2, ...).name, nil)"];
    assert_eq!(BenchRun::alone(&files).clean(), ["[A] 1 nil"]);
}

#[test]
fn timers_fire_in_order_up_to_the_end_of_the_run() {
    let timers = "for index, delay in ipairs({ 2.5, 2.51, 1.001, 1.002, 1.001, -1 }) do
        C_Timer.After(delay, function() print(index, ('%.2f'):format(GetTime())) end) end";
    let run = BenchRun::new(&[timers], &["--player", "A", "--seconds", "2.5"]);
    assert_eq!(run.out, ["[A] 6 0.00", "[A] 3 1.02", "[A] 5 1.02", "[A] 4 1.02", "[A] 1 2.50"]);
    let warning = "warning: [A] the run ended with 1 timer still waiting; try more --seconds";
    assert!(run.succeeded && run.errors == [warning], "{run:?}");
}

#[test]
fn many_timers_fire_in_the_order_of_their_times() {
    let source = "local last, count = 0, 0
        for _ = 1, 20000 do
          local delay = math.random() * 9
          C_Timer.After(delay, function() assert(delay >= last) last, count = delay, count + 1 end)
        end
        C_Timer.After(10, function() print(count) end)";
    assert_eq!(BenchRun::alone(&[source]).clean(), ["[A] 20000"]);
}

#[test]
fn a_ticker_repeats_until_its_count_or_until_it_is_cancelled() {
    let source = "C_Timer.NewTicker(1, function() print('twice', GetTime()) end, 2)
        C_Timer.NewTicker(1.5, function(ticker)
          if GetTime() > 2 then ticker:Cancel() end
          print(ticker:IsCancelled(), GetTime())
        end)
        C_Timer.NewTimer(60, error):Cancel()";
    let expected = ["[A] twice 1.0", "[A] false 1.5", "[A] twice 2.0", "[A] true 3.0"];
    assert_eq!(BenchRun::alone(&[source]).clean(), expected);
}

#[test]
fn world_of_warcrafts_helpers_give_its_results() {
    let cases = [
        ("strsplit(',;', 'a,b;;c')", "a b  c"),
        ("strsplit('%]', 'a]b%c]d', 3)", "a b c]d"),
        ("strtrim(' \\t a b\\n') .. ('xxax'):trim('x') .. strtrim('  ')", "a ba"),
        ("strjoin('-', tostringall(1, nil))", "1-nil"),
        (
            "format('%d%% %5.1f %s %x', -2.7, 2.5, 2.5, '255.5'), ('%02d'):format(7.9)",
            "-2%   2.5 2.5 ff 07",
        ),
        (
            "bit.band(-1, 0xF0F, 0xFF), bit.bnot(0), bit.lshift(1, 31), bit.rshift(-1, 28)",
            "15 4294967295 2147483648 15",
        ),
        ("bit.arshift(-16, 2) == bit.bor(-4), bit.bxor(5, 1.5)", "true 4"),
        (
            "strupper(strsub('abc', 2)), tremove({ 1, 2 }), floor(1.5), getn({ 1 }), frexp(8)",
            "BC 2 1 1 0.5 4",
        ),
        ("tContains({ 'a' }, 'a'), CopyTable({ { 1 } })[1][1], Mixin({}, { a = 2 }).a", "true 1 2"),
        ("time(), date('%Y-%m-%d %H:%M')", "1767225600 2026-01-01 00:00"),
        (
            "time(date('*t')), time({ year = '2026', month = 7.0, day = 1 })",
            "1767225600 1782907200",
        ),
        (
            "date('%F %T', time({ year = 2027, month = 15, day = 0, sec = -1 }))",
            "2028-02-29 11:59:59",
        ),
        (
            "GetLocale(), IsLoggedIn(), IsInGroup(), securecall('strlen', 'abc')",
            "frFR false true 3",
        ),
    ];
    let files = cases.map(|(expression, _)| format!("print({expression})"));
    let out = BenchRun::new(&files, &["--player", "A"]).clean();
    assert_eq!(out, cases.map(|(_, result)| format!("[A] {result}")));
}

#[test]
fn time_is_the_reverse_of_date_and_puts_its_table_in_order() {
    let source = "for moment = 0, 5e9, 86399 * 3 do assert(time(date('*t', moment)) == moment) end
        local day = { year = 2026, month = 1, day = 32 }
        time(day) print(day.month, day.day, pcall(time, { year = 2026 }))";
    let usage = "usage: time({ year = number, month = number, day = number })";
    assert_eq!(BenchRun::alone(&[source]).clean(), [format!("[A] 2 1 false {usage}")]);
}

#[test]
fn a_window_is_accepted_and_does_nothing() {
    let source = "local window = CreateFrame('Frame', 'Window', UIParent, 'BackdropTemplate')
        window:SetSize(200, 100) window:SetPoint('CENTER') window:RegisterForDrag('LeftButton')
        window:SetScript('OnDragStart', window.StartMoving)
        window:CreateFontString(nil, 'OVERLAY'):SetText('title')
        window:SetScript('OnHide', function() DEFAULT_CHAT_FRAME:AddMessage('hidden') end)
        window:Hide() window:Hide()
        print(window:GetWidth(), window:GetParent() == UIParent, window.Title, window.Settings)";
    assert_eq!(BenchRun::alone(&[source]).clean(), ["[A] hidden", "[A] 0 true nil nil"]);
}

#[test]
fn an_error_has_a_traceback_without_the_benchs_own_lines() {
    let source = "local function inner() error('deep') end
        local function outer() inner() end
        C_Timer.After(1, function()
          securecall(outer)
        end)";
    let calls = ["    at 1.lua:1, in inner", "    at 1.lua:2", "    at 1.lua:4"];
    assert_eq!(BenchRun::alone(&[source]).calls, calls);
}

#[test]
fn what_would_pass_in_silence_gets_one_warning_for_all_players() {
    let source = "for _ = 1, 2 do
          CreateFrame('Frame'):RegisterEvent('BAG_UPDATE')
          SendAddonMessage('Demo', ('x'):rep(256), 'SAY')
          C_ChatInfo.SendAddonMessage('Demo', '', 'WHISPER', 'Nobody')
          C_ArchCore.RequestTexts('nothing', { 1 })
        end
        C_Timer.NewTicker(1, function() end)";
    let expected = [
        "1.lua:2: the bench never fires the event BAG_UPDATE",
        "1.lua:3: a message with the prefix Demo was refused: InvalidMessage",
        "1.lua:5: a request for texts was refused",
        "a message with the prefix Demo failed: the server refused it with TARGET_OFFLINE",
        "the run ended with 1 timer still waiting; try more --seconds",
    ];
    let run = BenchRun::new(&[source], &[]);
    assert_eq!(run.errors, expected.map(|text| format!("warning: [Alice] {text}")));
    assert!(run.succeeded);
}

#[test]
fn on_a_classic_server_addons_log_in_and_cannot_send() {
    let source = "On.ARCHCORE_EXTENSIONS_READY = error
        C_Timer.After(1, function() print(GetTime(), IsLoggedIn(), C_ArchCore.IsAvailable(),
          SendAddonMessage('Demo', '', 'SAY')) end)";
    let run = BenchRun::new(&[HELLO, source], &["--classic", "--player", "A"]);
    assert!(run.succeeded && run.out == ["[A] 1.0 true false 9"], "{run:?}");
}

#[test]
fn a_hidden_frame_gets_events_but_no_updates() {
    let source = "local frame, total = CreateFrame('Frame', 'Named'), 0
        frame:SetScript('OnUpdate', function(_, elapsed) total = total + elapsed end)
        frame:SetScript('OnEvent', function(self, event) print(self == Named, event) end)
        frame:RegisterEvent('ARCHCORE_TEXTS')
        local function ask() C_ArchCore.RequestTexts('npc_name', { 1 }) end
        for second, action in ipairs({
          function() frame:Hide() ask() end,
          function() frame:UnregisterEvent('ARCHCORE_TEXTS') ask() end,
          function() frame:RegisterEvent('ARCHCORE_TEXTS') frame:UnregisterAllEvents() ask() end,
          function() frame:Show() end,
          function() frame:SetScript('OnUpdate', nil) end,
          function() print(('%.1f'):format(total)) end,
        }) do C_Timer.After(second, action) end";
    assert_eq!(BenchRun::alone(&[source]).clean(), ["[A] true ARCHCORE_TEXTS", "[A] 2.0"]);
}

#[test]
fn a_reload_makes_a_new_state_on_the_same_connection() {
    let source = "function On.ARCHCORE_EXTENSIONS_READY()
          print('ready', Left, C_ChatInfo.IsAddonMessagePrefixRegistered('Old'))
          if C_ArchCore.GetLastRequestId() then return end
          Left = C_ChatInfo.RegisterAddonMessagePrefix('Old')
          C_Timer.After(1, error)
          C_Timer.After(0, function()
            ReloadUI()
            C_ChatInfo.SendAddonMessage('Old', '', 'WHISPER', 'Nobody')
          end)
        end
        On.ARCHCORE_ADDON_MESSAGE_FAILED = print";
    let expected = ["[A] ready nil false", "[A] ready nil false", "[A] Old 4 TARGET_OFFLINE 1"];
    assert_eq!(BenchRun::alone(&[HELLO, source]).out, expected);
}

#[test]
fn what_throttling_libraries_need_is_there() {
    let source = "hooksecurefunc('SendChatMessage', print)
        hooksecurefunc('BNSendGameData', print)
        hooksecurefunc(C_ChatInfo, 'SendAddonMessage', function(...) print(...) return 1, 2 end)
        print(C_ChatInfo.SendAddonMessage('Demo', 'x', 'SAY'))
        print(next(table.wipe({ 1, a = 2 })), unpack({ GetFramerate(), Ambiguate('Bob', 'none') }))
        print(securecallfunction(strmatch, 'a1', '(%a)(%d)'))
        print(select('#', securecallfunction(error, 'first')))
        geterrorhandler()('second')";
    let run = BenchRun::alone(&[source]);
    assert_eq!(run.out, ["[A] Demo x SAY", "[A] 0", "[A] nil 60 Bob", "[A] a 1", "[A] 0"]);
    assert_eq!(run.errors[..2], ["error: [A] 1.lua:7: first", "error: [A] 1.lua:8: second"]);
}

#[test]
fn an_error_has_its_file_and_line_and_the_run_goes_on() {
    let run = BenchRun::alone(&[
        "\nlocal x = nil + 1",
        "\n\nif",
        "error(setmetatable({}, { __tostring = function() return 'an object' end }))",
        "\nCreateFrame():SetScript('OnEvent', 'text')",
        "setmetatable(1, {})",
        "local function deeper() return 1 + deeper() end deeper()",
        "CreateFrame():SetScript('OnUpdate', function()\nerror('each frame') end)",
        "C_Timer.After(10, function() print('still here') end)",
    ]);
    let expected = [
        "[A] 1.lua:2: attempt to perform arithmetic on a nil value",
        "[A] 2.lua:3: unexpected symbol near <eof>",
        "[A] 3.lua:1: an object",
        "[A] 4.lua:2: usage: frame:SetScript(name, function or nil)",
        "[A] 5.lua:1: bad argument #1 to 'setmetatable' (table expected, got number)",
        "[A] 6.lua:1: stack overflow",
        "[A] 7.lua:2: each frame",
        "the run had 607 errors",
    ];
    assert_eq!(run.errors, expected.map(|error| format!("error: {error}")));
    assert!(run.out == ["[A] still here"] && !run.succeeded);
}

#[test]
fn random_numbers_are_the_same_on_every_run() {
    let run = || BenchRun::new(&["print(math.random(1 << 40))"], &[]).clean();
    assert_eq!(run(), run());
}

#[test]
fn pairs_is_luas_own() {
    assert_eq!(BenchRun::alone(&["print(pairs({}) == next)"]).clean(), ["[A] true"]);
}

#[test]
fn messages_still_queued_at_the_end_get_a_warning() {
    let source = "for _ = 1, UnitName('player') == 'Bob' and 100 or 1 do
        SendAddonMessage('Demo', '', 'SAY') end
        C_Timer.After(0, function() print(C_ArchCore.GetPendingMessages()) end)";
    let run = BenchRun::new(&[source], &["--seconds", "0"]);
    let left = run.out[1].strip_prefix("[Bob] ").unwrap();
    let warning = format!("warning: [Bob] the run ended with {left} messages still queued");
    assert!(matches!(&run.errors[..], [line] if line.starts_with(&warning)), "{run:?}");
    assert!(run.succeeded);
}
