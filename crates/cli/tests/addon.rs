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
fn the_example_announces_replies_and_names_a_quest() {
    let example = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../addons/hello.lua"));
    let expected = [
        "[Alice] quest 1 in fr: La rame perdue",
        "[Alice] Bob announces version 1.0",
        "[Bob] Alice announces version 1.0",
        "[Bob] quest 1 in fr: La rame perdue",
        "[Alice] Bob replies with version 1.0",
        "[Bob] Alice replies with version 1.0",
    ];
    assert_eq!(BenchRun::new(&[example.unwrap()], &[]).clean(), expected);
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
    let cases: [(&[&str], _); 6] = [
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
    let utf16 = "\u{FEFF}".encode_utf16().chain(source.encode_utf16()).flat_map(u16::to_le_bytes);
    let plain = BenchRun::new(&[source], &[]);
    assert_eq!([&plain.out[0], &plain.errors[0]], ["[Alice] true", "error: [Alice] 1.lua:3: here"]);
    let windows = format!("\u{FEFF}{}", source.replace('\n', "\r\n"));
    for saved in [windows.into_bytes(), source.replace('\n', "\r").into_bytes(), utf16.collect()] {
        assert_eq!(BenchRun::new(&[saved], &[]), plain);
    }
    let latin = BenchRun::new(&[b"\nprint('Zo\xE9')"], &[]);
    assert!(latin.errors[0].contains("1.lua: line 2: the text is not Unicode"), "{latin:?}");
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
    let out = BenchRun::new(&[timers], &["--player", "A", "--seconds", "2.5"]).clean();
    assert_eq!(out, ["[A] 6 0.00", "[A] 3 1.02", "[A] 5 1.02", "[A] 4 1.02", "[A] 1 2.50"]);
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
          ReloadUI()
          C_ChatInfo.SendAddonMessage('Old', '', 'WHISPER', 'Nobody')
        end
        On.ARCHCORE_ADDON_MESSAGE_FAILED = print";
    let expected = ["[A] ready nil false", "[A] ready nil false", "[A] Old 4 TARGET_OFFLINE 1"];
    assert_eq!(BenchRun::alone(&[HELLO, source]).clean(), expected);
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
        "\nCreateFrame():SetScript('OnClick', print)",
        "setmetatable(1, {})",
        "local function deeper() return 1 + deeper() end deeper()",
        "CreateFrame():SetScript('OnUpdate', function()\nerror('each frame') end)",
        "C_Timer.After(10, function() print('still here') end)",
    ]);
    let expected = [
        "[A] 1.lua:2: attempt to perform arithmetic on a nil value",
        "[A] 2.lua:3: unexpected symbol near <eof>",
        "[A] 3.lua:1: an object",
        r#"[A] 4.lua:2: usage: frame:SetScript("OnEvent" or "OnUpdate", function or nil)"#,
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
