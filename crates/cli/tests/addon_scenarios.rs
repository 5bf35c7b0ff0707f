//! `archext addon --scenario`.

mod common;

use std::process::Stdio;

use common::{BenchRun, Scratch};

/// Counts its logins, keeps what it hears and what fails, and sends with `/send CHANNEL [TARGET]`.
const PROBE: &str = r#"
    Logins, Heard, Failures = (Logins or 0) + 1, {}, {}
    C_ChatInfo.RegisterAddonMessagePrefix("Probe")
    SLASH_PROBE1, SLASH_PROBE2 = "/probe", "/Send"
    function SlashCmdList.PROBE(rest) SendAddonMessage("Probe", "ping", strsplit(" ", rest)) end
    local frame = CreateFrame("Frame")
    frame:RegisterAllEvents()
    frame:SetScript("OnEvent", function(_, event, _, _, what)
      if event == "CHAT_MSG_ADDON" then tinsert(Heard, GetTime()) end
      if event == "ARCHCORE_ADDON_MESSAGE_FAILED" then tinsert(Failures, what) end
      if event == "PLAYER_LOGOUT" and Goodbye then SlashCmdList.PROBE("SAY") end
    end)
"#;

/// Two players, and `outcome(line)`: how many Bob hears of what Alice types, or why it fails.
const START: &str = "local alice, bob = join('Alice'), join('Bob') \
    local function outcome(line) alice:type(line) wait(1) \
      return alice:eval('tremove(Failures)') or bob:eval('#Heard, wipe(Heard)') end ";

fn play(scenario: &str, flags: &[&str]) -> BenchRun {
    let files = [
        ("Probe/Probe.toc", "## SavedVariables: Logins\nprobe.lua"),
        ("Probe/probe.lua", PROBE),
        ("tests/other.lua", "Other = true"),
        ("tests/s.lua", scenario),
    ];
    BenchRun::among(&files, &[&["Probe", "--scenario", "tests/s.lua"], flags].concat())
}

/// What the scenario prints after `START`.
#[track_caller]
fn printed(steps: &str, flags: &[&str]) -> Vec<String> {
    let run = play(&format!("{START}{steps}"), flags);
    assert!(run.succeeded, "{run:#?}");
    run.out.iter().map(|line| line.replace("[scenario] ", "")).collect()
}

#[test]
fn the_example_passes_with_groups_and_without() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    for flags in [&[][..], &["--no-groups"]] {
        let arguments = ["addons/Share", "--scenario", "addons/Share/scenario.lua"];
        let run = BenchRun::within(root, &[&arguments, flags].concat());
        assert!(run.succeeded && run.out.last().unwrap() == "[Bob] has all 1000 rows from Alice");
        assert!(run.errors.iter().all(|it| it.contains("TARGET_OFFLINE")), "{run:?}");
        let greetings = BenchRun::within(root, &[&["addons"], flags].concat()).clean();
        for line in ["[Bob] Alice is here with version 1.0", "[Bob] quest 1 in fr: La rame perdue"]
        {
            assert!(greetings.contains(&line.into()), "{greetings:?}");
        }
    }
}

#[test]
fn the_manuals_scenario_passes() {
    let (root, folder) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../.."), Scratch::new());
    let manual = std::fs::read_to_string(format!("{root}/docs/bench.md")).unwrap();
    let (scenario, _) = manual.split_once("```lua").unwrap().1.split_once("```").unwrap();
    BenchRun::within(root, &["addons", "--scenario", &folder.write("s.lua", scenario)]).clean();
}

#[test]
fn a_crowd_that_speaks_at_once_loses_nothing() {
    let steps = "local crowd = {}
        for number = 1, 70 do crowd[number] = join('P' .. number, { addons = {} }) end
        for _, player in ipairs(crowd) do
          for _ = 1, 15 do player:eval('SendAddonMessage(\"Probe\", strrep(0, 255), \"WHISPER\", \"Bob\")') end
        end
        wait(0.01) print(bob:eval('#Heard'))";
    assert_eq!(printed(steps, &[]), ["1050"]);
}

#[test]
fn who_hears_follows_places_groups_and_bans() {
    let steps = "print(outcome('/SEND SAY'), outcome('/probe PARTY'), outcome('/send GUILD'))
        bob:move(8001, 0) bob:party(2) alice:guild(0)
        print(outcome('/send SAY'), outcome('/send PARTY'), outcome('/send GUILD'))
        print(alice:eval('IsInGroup(), IsInGuild()'))
        alice:ban(true) alice:quit() join('Alice') print(outcome('/send WHISPER Bob'))
        alice:ban(false) print(outcome('/send WHISPER Bob'))";
    assert_eq!(
        printed(steps, &[]),
        ["1 1 1", "0 0 NOT_IN_GROUP", "true false", "NOT_ALLOWED", "1"]
    );
}

#[test]
fn the_trace_has_each_message_and_without_groups_two_channels_are_refused() {
    let steps = "alice:lag(0.25) for _, to in ipairs({ 'SAY', 'PARTY', 'GUILD', 'WHISPER Bob' }) do
        outcome('/send ' .. to) end";
    let expected = [
        "0.250 Alice Probe SAY 4 bytes: relayed to 2",
        "1.250 Alice Probe PARTY 4 bytes: NOT_AVAILABLE",
        "2.250 Alice Probe GUILD 4 bytes: NOT_AVAILABLE",
        "3.250 Alice Probe WHISPER 4 bytes: relayed to 1",
    ];
    assert_eq!(printed(steps, &["--trace", "--no-groups"]), expected);
}

#[test]
fn lag_delays_both_ways_and_a_stall_holds_once() {
    let steps = "local function delay()
          local start = GetTime()
          alice:type('/send WHISPER Bob')
          expect(function() return bob:eval('#Heard') == 1 end, 10)
          return ('%.1f'):format(bob:eval('tremove(Heard)') - start)
        end
        bob:stall(2) print(delay(), delay())
        alice:lag(0.5) bob:lag(0.2) print(delay(), delay())
        alice:quit() join('Alice') print(delay())";
    assert_eq!(printed(steps, &[]), ["2.0 0.0", "0.7 0.7", "0.7"]);
}

#[test]
fn saved_variables_outlast_a_reload_a_logout_and_a_drop_for_each_player() {
    let steps = "bob:reload() bob:quit() print(outcome('/send WHISPER Bob'))
        join('BOB') bob:drop() print(bob:eval('C_ArchCore.IsAvailable()'))
        join('Bob') print(alice:eval('Logins'), bob:eval('Logins'), outcome('/send SAY'))";
    assert_eq!(printed(steps, &[]), ["TARGET_OFFLINE", "false", "1 4 1"]);
}

#[test]
fn a_logout_lets_the_last_message_out_and_a_drop_loses_it() {
    let steps = "alice:lag(1) alice:eval('rawset(_G, \"Goodbye\", true) and 1') alice:quit()
        wait(2) print(bob:eval('#Heard'))
        join('Alice'):type('/send SAY') alice:drop() wait(2) print(bob:eval('#Heard'))";
    assert_eq!(printed(steps, &[]), ["1", "1"]);
}

#[test]
fn a_player_can_have_a_language_other_addons_or_the_original_client() {
    let steps = "print(join('De', { lang = 'de' }):eval('GetLocale(), C_ArchCore.GetLanguage()'))
        print(join('Own', { addons = { 'other.lua' } }):eval('Other, Logins'))
        print(join('Both', { addons = { 'tests/other.lua', 'Probe' } }):eval('Other, Logins'))
        join('Old', { classic = true }) print(outcome('/send WHISPER Old'))";
    assert_eq!(printed(steps, &[]), ["deDE de", "true nil", "true 1", "TARGET_NO_EXTENSION"]);
}

#[test]
fn joining_a_classic_server_takes_the_time_that_hello_waits() {
    let steps = "bob:move(1, 1) bob:quit() print(GetTime() // 1, alice:eval('IsLoggedIn()'))";
    assert_eq!(printed(steps, &["--classic"]), ["6.0 true"]);
}

#[test]
fn eval_gives_a_copy_and_time_passes_only_when_asked() {
    let steps = "bob:eval('Heard')[1] = 'changed' print(bob:eval('#Heard, GetTime()'))
        for _ = 1, 30 do wait(0.1) end expect(function() return true end, 0) print(bob:eval('GetTime()'))";
    assert_eq!(printed(steps, &[]), ["0 0.0", "3.0"]);
}

#[test]
fn a_step_that_fails_ends_the_run_and_names_its_line() {
    for (step, cause) in [
        ("expect(function() return false end, 2)", "the condition is still false after 2 s"),
        ("alice:type('/nothing here')", "no AddOn of Alice has a command for \"/nothing here\""),
        ("alice:eval('Absent.field')", "attempt to index a nil value (global 'Absent')"),
        ("alice:eval('print')", "a function cannot be copied"),
        ("alice:quit() alice:eval('1')", "Alice has logged out"),
        ("alice:drop() alice:move(0, 0)", "Alice is not in the world"),
        ("join('ALICE')", "ALICE has joined already"),
        ("join('Eve', { language = 'de' })", "usage: join("),
        ("join('Eve', { addons = { 'Absent' } })", "Absent"),
        ("alice.lag(1)", "usage: player:lag(seconds), with a colon"),
        ("alice:stall(0 / 0)", "usage: player:stall(seconds)"),
        ("wait(1e6)", "a scenario cannot last over 24 virtual hours"),
        ("while true do wait(0) end", "script ran for over 0.5 s"),
    ] {
        let run = play(&format!("{START}\n{step}\nprint('on')"), &["--script-timeout", "0.5"]);
        assert!(run.errors[0].starts_with("error: [scenario] tests/s.lua:2: "), "{run:?}");
        assert!(run.errors[0].contains(cause) && run.out.is_empty() && !run.succeeded, "{run:?}");
    }
}

#[test]
fn a_reader_that_has_seen_enough_ends_the_run_quietly() {
    let folder = Scratch::new();
    let addon = folder.write("a.lua", "C_Timer.NewTicker(0, print)");
    let scenario = folder.write("s.lua", "join('A') wait(80000)");
    let mut command = common::archext();
    command.args(["addon", &addon, "--scenario", &scenario]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_scenario_that_shows_nothing_does_not_pass() {
    for (scenario, cause) in
        [("print()", "nobody joined"), ("join('A') wait(1)", "nothing was checked")]
    {
        let run = play(scenario, &[]);
        assert!(!run.succeeded && run.errors[0].contains(cause), "{run:?}");
    }
}

#[test]
fn an_eval_is_not_blamed_for_what_an_addon_does_later() {
    let addon = "CreateFrame():SetScript('OnUpdate', function()
        if Go then ('a'):rep(99):find(('a*'):rep(30) .. 'b') end end)";
    let scenario = "local a = join('A') wait(1) a:eval('rawset(_G, \"Go\", 1) and 1') wait(1)";
    let arguments = ["a.lua", "--scenario", "s.lua", "--script-timeout", "0.5"];
    let run = BenchRun::among(&[("a.lua", addon), ("s.lua", scenario)], &arguments);
    assert!(run.errors[0].starts_with("error: [A] a.lua:1"), "{run:?}");
}
