//! `archext addon` finds and loads AddOns as the game does.

mod common;

use common::BenchRun;

const ANNOUNCE: &str = "print((...))";
const PRINT_EVENTS: &str = "local frame = CreateFrame('Frame') frame:RegisterAllEvents()
    frame:SetScript('OnEvent', function(_, event, ...) print(event, IsLoggedIn(), ...) end)";

fn run(files: &[(&str, impl AsRef<[u8]>)], paths: &[&str]) -> BenchRun {
    BenchRun::among(files, &[paths, &["--player", "A"]].concat())
}

/// A folder of AddOns that print their names, each with these lines in its `.toc`.
fn run_all(addons: &[(&str, &str)]) -> BenchRun {
    let tocs = addons
        .iter()
        .map(|(name, lines)| (format!("{name}/{name}.toc"), format!("{lines}\n..\\announce.lua")));
    let tocs: Vec<_> = tocs.collect();
    let files = tocs.iter().map(|(path, toc)| (path.as_str(), toc.as_str()));
    run(&Vec::from_iter(files.chain([("announce.lua", ANNOUNCE)])), &["."])
}

fn printed(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| format!("[A] {line}")).collect()
}

#[track_caller]
fn assert_fails(run: &BenchRun, cause: &str) {
    assert!(!run.succeeded && run.errors[0].contains(cause), "{run:?}");
}

#[test]
fn every_kind_of_path_leads_to_the_addon() {
    let files = [
        ("All/One/One.toc", "a.xml"),
        ("All/One/a.lua", ANNOUNCE),
        ("All/One/a.xml", "<Ui><Script file='a.lua'/></Ui>"),
        ("All/Notes/notes.txt", ""),
    ];
    for paths in [&["All"][..], &["All/One/"], &["All/One/One.toc"], &["All/One/../One", "All"]] {
        assert_eq!(run(&files, paths).clean(), ["[A] One"]);
    }
    assert_eq!(run(&files, &["All/One/a.xml"]).clean(), ["[A] a"]);
    assert_fails(&run(&files, &["All/Notes"]), "it holds no AddOn");
    assert_fails(&run(&[("One-main/One.toc", "")], &["One-main"]), "looks for One-main.toc");
    assert_fails(&run(&[("One/One.toc", ""), ("B/ONE/one.toc", "")], &["One", "B"]), "two AddOns");
}

#[test]
fn files_are_found_as_on_windows() {
    let toc = b"\xEF\xBB\xBF##title : \xE9t\xE9\r\n## X-Own: a: b\r\n# no.lua\r\n\r\n LIBS\\Embeds.XML \r\nlast.lua";
    let xml = b"<?xml version='1.0'?><Ui xsi:schemaLocation='..\\UI.xsd'>\r\n\
        <!-- \xE9 -- <Script file='no.lua'/> --><Frame><Scripts><OnLoad>error()</OnLoad></Scripts></Frame>\
        <Include file=\"deep/R&amp;D.xml\"></Include></Ui>";
    let files: [(_, &[u8]); 5] = [
        ("One/ONE.toc", toc),
        ("One/Libs/embeds.xml", xml),
        ("One/Libs/Deep/R&D.xml", b"<Ui><Script file='..\\First.lua' /></Ui>"),
        ("One/Libs/first.lua", b"select(2, ...).first = true"),
        ("One/Last.lua", b"print(..., select(2, ...).first, GetAddOnMetadata(..., 'x-own'))"),
    ];
    assert_eq!(run(&files, &["One"]).clean(), ["[A] One true a: b"]);
}

#[test]
fn events_come_in_the_games_order_on_entering_and_on_reloading() {
    let once = "if not Seen then C_Timer.After(1, ReloadUI) end Seen = true";
    let files = [
        ("A/A.toc", "a.lua"),
        ("A/a.lua", PRINT_EVENTS),
        ("B/B.toc", "## SavedVariables: Seen\nb.lua"),
        ("B/b.lua", once),
    ];
    let entering = |last| {
        let ready = "ARCHCORE_EXTENSIONS_READY";
        [
            "ADDON_LOADED false A",
            "ADDON_LOADED false B",
            "VARIABLES_LOADED false",
            "ADDONS_LOADED false",
            ready,
            "PLAYER_LOGIN true",
            last,
        ]
    };
    let expected = [
        &entering("PLAYER_ENTERING_WORLD true true false")[..],
        &["PLAYER_LEAVING_WORLD true", "PLAYER_LOGOUT true"],
        &entering("PLAYER_ENTERING_WORLD true false true"),
    ];
    let mut out = run(&files, &["."]).clean();
    for line in out.iter_mut().filter(|line| line.contains("READY")) {
        line.truncate(line.find(" false").unwrap());
    }
    assert_eq!(out, printed(&expected.concat()));
}

#[test]
fn dependencies_load_first() {
    let addons = [
        ("A", "## dependencies: c, D\n## OptionalDeps: Absent, B"),
        ("B", "## OptionalDeps: E"),
        ("C", "## RequiredDeps: D"),
        ("D", "## LoadOnDemand: 1"),
        ("E", "## Dependencies: A"),
        ("F", "## LoadOnDemand: 1"),
    ];
    assert_eq!(run_all(&addons).clean(), printed(&["D", "C", "B", "A", "E"]));
}

#[test]
fn a_missing_or_circular_dependency_stops_only_those_that_need_it() {
    let run = run_all(&[
        ("A", "## Dependencies: B"),
        ("B", "## Dependencies: A"),
        ("C", "## Dependencies: Ace3"),
        ("D", "## OptionalDeps: C"),
    ]);
    let expected = [
        "error: [A] B is not loaded: its dependencies form a cycle: A > B > A",
        "error: [A] A is not loaded: it needs B, which did not load",
        "error: [A] C is not loaded: it needs Ace3, which is missing; name that AddOn's folder too",
        "error: the run had 3 errors",
    ];
    assert!(run.errors == expected && run.out == ["[A] D"], "{run:?}");
}

#[test]
fn an_addon_on_demand_waits_to_be_loaded() {
    let ask = "print(IsAddOnLoaded('B'), LoadAddOn('C')) print(C_AddOns.LoadAddOn('b'), IsAddOnLoaded('B'))";
    let files = [
        ("A/A.toc", "a.lua"),
        ("A/a.lua", ask),
        ("B/B.toc", "## LoadOnDemand: 1\nb.lua"),
        ("B/b.lua", ANNOUNCE),
    ];
    assert_eq!(run(&files, &["."]).clean(), printed(&["false false MISSING", "B", "true true"]));
}

#[test]
fn an_error_stops_its_addon_and_the_others_load() {
    for bad in ["error()", "if"] {
        let files = [
            ("A/A.toc", "bad.lua\n../name.lua"),
            ("A/bad.lua", bad),
            ("B/B.toc", "../name.lua"),
            ("name.lua", ANNOUNCE),
        ];
        let run = run(&files, &["."]);
        assert_fails(&run, "bad.lua:1:");
        assert_eq!(run.out, ["[A] B"]);
    }
}

#[test]
fn saved_variables_keep_plain_values_as_they_were_after_logout() {
    let source = "if DB then return print(DB.list[2], DB.text == '\\0\\xFF', DB[1.5], DB[true], DB.run,
            DB.self, getmetatable(DB), DB.late, Mine, Other) end
        DB = setmetatable({ list = { 1, 2 }, text = '\\0\\xFF', [1.5] = false, [true] = 2.0, run = print }, {})
        DB.self, Mine, Other = DB, 'mine', 'other'
        local frame = CreateFrame('Frame') frame:RegisterEvent('PLAYER_LOGOUT')
        frame:SetScript('OnEvent', function() DB.late = true end)
        ReloadUI()";
    let toc = "## SavedVariables: Unused, DB\n## SavedVariablesPerCharacter: Mine\na.lua";
    let out = run(&[("A/A.toc", toc), ("A/a.lua", source)], &["A"]).clean();
    assert_eq!(out, ["[A] 2 true false 2.0 nil nil nil true mine nil"]);
}

#[test]
fn a_list_cannot_reach_outside_the_folders_that_were_named() {
    for entry in
        ["..\\secret.lua", "sub/../../secret.lua", "/secret.lua", "C:\\secret.lua", "a.xml"]
    {
        let files = [
            ("A/A.toc", entry),
            ("A/a.xml", "<Ui><Script file='../secret.lua'/></Ui>"),
            ("A/sub/empty.lua", ""),
            ("secret.lua", ANNOUNCE),
        ];
        let run = run(&files, &["A"]);
        assert_fails(&run, "it is outside the folders that were named");
        assert!(run.out.is_empty());
    }
}

#[cfg(unix)]
#[test]
fn nor_can_a_link() {
    let folder = common::Scratch::new();
    let addon = format!("{}/A", folder.path());
    std::fs::create_dir(&addon).unwrap();
    folder.write("A/A.toc", "a.lua");
    std::os::unix::fs::symlink(folder.write("secret.lua", ANNOUNCE), addon + "/a.lua").unwrap();
    assert_fails(&BenchRun::within(folder.path(), &["A"]), "it is outside");
}

#[test]
fn a_list_that_cannot_be_followed_names_its_fault() {
    for (xml, cause) in [
        ("<Ui><Include file='A.XML'/></Ui>", "its includes form a cycle"),
        ("<Ui><Script file='absent.lua'/></Ui>", "lists absent.lua: there is no such file"),
        ("<Ui>\n<Frame>\n</Ui>", "a.xml:3: "),
        ("<Ui>\n<Frame/>", "a.xml:2: the file ends with no whole XML document"),
        ("<Ui><Script file=a.lua/></Ui>", "a.xml:1: "),
    ] {
        assert_fails(&run(&[("A/A.toc", "a.xml"), ("A/a.xml", xml)], &["A"]), cause);
    }
}

#[test]
fn includes_that_fan_out_are_refused() {
    let names: Vec<_> = (0..=40).map(|level| format!("{level}.xml")).collect();
    let includes =
        |next: Option<&String>| next.map(|it| format!("<Include file='{it}'/>").repeat(2));
    let xml =
        |level: usize| format!("<Ui>{}</Ui>", includes(names.get(level + 1)).unwrap_or_default());
    let files: Vec<_> = (0..=40).map(|level| (names[level].as_str(), xml(level))).collect();
    assert_fails(&run(&files, &["0.xml"]), "it lists over 10000 files");
}

#[test]
fn an_addon_that_does_nothing_does_not_pass() {
    let files = [("A/A.toc", "a.lua"), ("A/a.lua", "SLASH_A1, SlashCmdList.A = '/a', print")];
    assert_fails(&run(&files, &["A"]), "no AddOn printed or sent anything");
    let loose = run(&files, &["A/a.lua"]);
    assert!(loose.succeeded && loose.errors[0].starts_with("warning: no AddOn printed"));
}
