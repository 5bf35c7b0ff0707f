-- Exports ArchCore's translations together with the game's original texts. It changes nothing.
--
--     mariadb --batch DATABASE < export-texts.sql > texts.tsv
--     archext serve --texts texts.tsv --texts-from mariadb

-- A client that defaults to Latin-1 would write Korean as question marks.
SET NAMES utf8mb4;

-- `--batch` writes a missing text and the word NULL alike, so `is_null` tells them apart.
SELECT kind, ref_id, lang, text, text IS NULL AS is_null
FROM (
    -- A union fails on tables whose collations differ, so each text is converted.
    SELECT CONVERT(kind USING utf8mb4) AS kind, ref_id, CONVERT(lang USING utf8mb4) AS lang,
        CONVERT(text USING utf8mb4) AS text
    FROM localized_text
    UNION ALL SELECT 'npc_name', id, '', CONVERT(name USING utf8mb4) FROM npc_spawn
    UNION ALL SELECT 'item_name', tid, '', CONVERT(name USING utf8mb4) FROM item_data
    UNION ALL SELECT 'quest_name', tid, '', CONVERT(name USING utf8mb4) FROM quest_template
    UNION ALL SELECT 'skill_name', tid, '', CONVERT(name USING utf8mb4) FROM skill_template
    UNION ALL SELECT 'region_name', id, '', CONVERT(name USING utf8mb4) FROM region_template
    -- A monster has a row for each place where it spawns, and an id can have only one original.
    UNION ALL SELECT 'monster_name', tid, '', MIN(CONVERT(display_name USING utf8mb4))
    FROM monster_spawn WHERE LENGTH(display_name) > 0 GROUP BY tid
) AS texts
ORDER BY kind, ref_id, lang;
