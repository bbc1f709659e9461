-- As much of PostgreSQL's catalog as its tools read. A relation with a key has an index for it, since
-- that is where they look for keys. The owner of everything is the role 10. A materialised view is never
-- stale, so it shows as a plain one, which more tools look for.

CREATE MACRO schema_oid(name) AS
    CASE name WHEN 'pg_catalog' THEN 11 WHEN 'information_schema' THEN 12 ELSE oid_of('schema ' || name) END;
CREATE MACRO quoted_name(name) AS
    if(regexp_full_match(name, '[a-z_][a-z0-9_]*'), name, '"' || replace(name, '"', '""') || '"');

CREATE VIEW relations AS SELECT oid_of(key) AS oid, schema_oid(schema) AS namespace, * FROM served_relations;

CREATE VIEW keys AS
SELECT oid_of('key ' || k.key || k.name) AS oid, oid_of('index ' || k.key || k.name) AS index_oid,
    r.oid AS table_oid, r.namespace, r.schema, r.name AS table_name, k.name, k.is_primary, k.columns,
    list(c.position::SMALLINT ORDER BY list_position(k.columns, c.name)) AS positions,
    array_to_string([quoted_name(it) FOR it IN k.columns], ', ') AS column_list
FROM served_keys k JOIN relations r USING (key) JOIN served_columns c ON c.key = k.key AND c.name IN k.columns
GROUP BY ALL;

CREATE VIEW pg_namespace AS
SELECT schema_oid(schema) AS oid, schema AS nspname, 10 AS nspowner, NULL::VARCHAR[] AS nspacl
FROM (FROM served_schemas UNION VALUES ('pg_catalog'), ('information_schema'));

CREATE VIEW pg_class AS
SELECT oid, name AS relname, namespace AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner,
    CASE kind WHEN 'v' THEN 0 WHEN 'i' THEN 403 ELSE 2 END AS relam, 0 AS relfilenode, 0 AS reltablespace,
    0 AS relpages, -1::FLOAT AS reltuples, 0 AS relallvisible, 0 AS reltoastrelid, has_keys AS relhasindex,
    false AS relisshared, 'p' AS relpersistence, kind AS relkind, 0::SMALLINT AS relchecks,
    false AS relhasrules, false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity,
    false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident, false AS relispartition,
    ['sipql=r/sipql'] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM (SELECT oid, name, namespace, kind, key IN (SELECT key FROM served_keys) AS has_keys FROM relations
      UNION ALL SELECT oid_of('index ' || key || k.name), k.name, namespace, 'i', false
      FROM served_keys k JOIN relations USING (key));

CREATE VIEW pg_type AS
SELECT oid::BIGINT AS oid, typname, 11 AS typnamespace, 10 AS typowner, typlen::SMALLINT AS typlen,
    false AS typbyval, 'b' AS typtype, typcategory, false AS typispreferred, true AS typisdefined,
    ',' AS typdelim, 0 AS typrelid, typelem, typarray, stem || 'in' AS typinput, stem || 'out' AS typoutput,
    stem || 'recv' AS typreceive, stem || 'send' AS typsend, 'i' AS typalign, 'p' AS typstorage,
    false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation,
    NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
FROM (SELECT oid, name AS typname, size AS typlen, 0 AS typelem, array_oid AS typarray,
          CASE WHEN name = 'bool' THEN 'B' WHEN name = 'interval' THEN 'T'
               WHEN name ~ '^(int.|float.|numeric|oid)$' THEN 'N' WHEN name ~ '^(date|time.*)$' THEN 'D'
               WHEN name ~ '^(.*char|text|name)$' THEN 'S' ELSE 'U' END AS typcategory,
          name || if(name ~ '^(date|time.*|interval|numeric|uuid|json.*)$', '_', '') AS stem
      FROM scalar_types
      UNION ALL SELECT array_oid, '_' || name, -1, oid, 0, 'A', 'array_' FROM scalar_types);

CREATE VIEW pg_attribute AS
SELECT oid_of(key) AS attrelid, name AS attname, carrier_oid(type)::UINTEGER AS atttypid, -1 AS attstattarget,
    t.typlen AS attlen, position::SMALLINT AS attnum, (t.typcategory = 'A')::INT AS attndims,
    carrier_modifier(type) AS atttypmod, 'p' AS attstorage, '' AS attcompression, is_required AS attnotnull,
    default_sql IS NOT NULL AS atthasdef, '' AS attidentity, '' AS attgenerated, false AS attisdropped,
    true AS attislocal, 0 AS attinhcount, 0 AS attcollation, NULL::VARCHAR[] AS attacl,
    NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
FROM served_columns JOIN pg_type t ON t.oid = carrier_oid(type) ORDER BY key, position;

CREATE VIEW pg_attrdef AS
SELECT oid_of('default ' || key || name) AS oid, oid_of(key) AS adrelid, position AS adnum, default_sql AS adbin
FROM served_columns WHERE default_sql IS NOT NULL;

CREATE VIEW pg_description AS
SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, comment AS description FROM relations WHERE comment IS NOT NULL
UNION ALL SELECT oid_of(key), 1259, position, comment FROM served_columns WHERE comment IS NOT NULL;

CREATE VIEW pg_constraint AS
SELECT oid, name AS conname, namespace AS connamespace, if(is_primary, 'p', 'u') AS contype,
    false AS condeferrable, false AS condeferred, true AS convalidated, table_oid AS conrelid, 0 AS contypid,
    index_oid AS conindid, 0 AS conparentid, 0 AS confrelid, ' ' AS confupdtype, ' ' AS confdeltype,
    ' ' AS confmatchtype, true AS conislocal, true AS connoinherit, positions AS conkey,
    NULL::SMALLINT[] AS confkey, NULL::VARCHAR AS conbin
FROM keys;

CREATE VIEW pg_index AS
SELECT index_oid AS indexrelid, table_oid AS indrelid, len(positions) AS indnatts, len(positions) AS indnkeyatts,
    true AS indisunique, is_primary AS indisprimary, false AS indisexclusion, true AS indimmediate,
    false AS indisclustered, true AS indisvalid, true AS indisready, false AS indisreplident, positions AS indkey,
    [0 FOR it IN positions] AS indclass, [0 FOR it IN positions] AS indcollation,
    [0 FOR it IN positions] AS indoption, NULL::VARCHAR AS indexprs, NULL::VARCHAR AS indpred
FROM keys;

CREATE VIEW pg_tables AS
SELECT schema AS schemaname, name AS tablename, 'sipql' AS tableowner, NULL::VARCHAR AS tablespace,
    key IN (SELECT key FROM served_keys) AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM relations WHERE kind = 'r';

-- What follows the name, and any names of columns, in the CREATE.
CREATE MACRO query_in(definition) AS regexp_replace(definition, '^.*?\bAS\s+', '', 'is');
CREATE VIEW pg_views AS
SELECT schema AS schemaname, name AS viewname, 'sipql' AS viewowner, query_in(definition) AS definition
FROM relations WHERE kind = 'v';
CREATE VIEW pg_indexes AS
SELECT schema AS schemaname, table_name AS tablename, name AS indexname, NULL::VARCHAR AS tablespace,
    format('CREATE UNIQUE INDEX {} ON {} USING btree ({})', quoted_name(name), quoted_name(table_name), column_list) AS indexdef
FROM keys;

CREATE VIEW pg_am AS FROM (VALUES (2, 'heap', 't'), (403, 'btree', 'i')) t(oid, amname, amtype);
CREATE VIEW pg_tablespace AS
SELECT 1663 AS oid, 'pg_default' AS spcname, 10 AS spcowner, NULL::VARCHAR[] AS spcacl, NULL::VARCHAR[] AS spcoptions;
CREATE VIEW pg_roles AS
SELECT 10 AS oid, 'sipql' AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
    false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls;
CREATE VIEW pg_user AS SELECT rolname AS usename, oid AS usesysid, rolsuper AS usesuper FROM pg_roles;
CREATE VIEW pg_settings AS
FROM (VALUES ('max_index_keys', '32'), ('max_identifier_length', '63'), ('server_version_num', '140000'),
    ('default_transaction_isolation', 'read committed'), ('standard_conforming_strings', 'on')) t(name, setting);
CREATE MACRO "rows of pg_database"(db) AS TABLE
SELECT 1 AS oid, db AS datname, 10 AS datdba, 6 AS encoding, 'C' AS datcollate, 'C' AS datctype,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace, NULL::VARCHAR[] AS datacl;

-- What there is none of.
CREATE TABLE pg_auth_members (roleid BIGINT, member BIGINT, admin_option BOOL);
CREATE TABLE pg_collation (oid BIGINT, collname TEXT, collnamespace BIGINT);
CREATE TABLE pg_cursors (name TEXT);
CREATE TABLE pg_depend (classid BIGINT, objid BIGINT, objsubid INT, refclassid BIGINT, refobjid BIGINT,
    refobjsubid INT, deptype TEXT);
CREATE TABLE pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder FLOAT, enumlabel TEXT);
CREATE TABLE pg_extension (oid BIGINT, extname TEXT, extnamespace BIGINT, extversion TEXT);
CREATE TABLE pg_foreign_table (ftrelid BIGINT, ftserver BIGINT, ftoptions TEXT[]);
CREATE TABLE pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_language (oid BIGINT, lanname TEXT);
CREATE TABLE pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT, ispopulated BOOL, definition TEXT);
CREATE TABLE pg_opclass (oid BIGINT, opcname TEXT, opcdefault BOOL);
CREATE TABLE pg_policy (oid BIGINT, polname TEXT, polrelid BIGINT, polcmd TEXT, polpermissive BOOL,
    polroles BIGINT[], polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg_proc (oid BIGINT, proname TEXT, pronamespace BIGINT, proowner BIGINT, prolang BIGINT, prokind TEXT,
    proretset BOOL, prorettype BIGINT, proargtypes BIGINT[], proallargtypes BIGINT[], proargmodes TEXT[],
    proargnames TEXT[], proargdefaults TEXT, pronargs INT, provolatile TEXT, proparallel TEXT, prosecdef BOOL,
    proacl TEXT[], prosrc TEXT);
CREATE TABLE pg_publication (oid BIGINT, pubname TEXT, puballtables BOOL);
CREATE TABLE pg_publication_rel (oid BIGINT, prpubid BIGINT, prrelid BIGINT);
CREATE TABLE pg_range (rngtypid BIGINT, rngsubtype BIGINT, rngmultitypid BIGINT);
CREATE TABLE pg_rewrite (oid BIGINT, rulename TEXT, ev_class BIGINT, ev_type TEXT, ev_enabled TEXT);
CREATE TABLE pg_sequence (seqrelid BIGINT, seqtypid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT,
    seqmin BIGINT, seqcache BIGINT, seqcycle BOOL);
CREATE TABLE pg_shdescription (objoid BIGINT, classoid BIGINT, description TEXT);
CREATE TABLE pg_stat_user_tables (relid BIGINT, schemaname TEXT, relname TEXT, n_live_tup BIGINT);
CREATE TABLE pg_statistic_ext (oid BIGINT, stxrelid BIGINT, stxname TEXT, stxnamespace BIGINT, stxstattarget INT,
    stxkeys SMALLINT[], stxkind TEXT[]);
CREATE TABLE pg_trigger (oid BIGINT, tgrelid BIGINT, tgname TEXT, tgenabled TEXT, tgisinternal BOOL);

-- A parameter's name starts with `_`, so that it hides no column of a subquery.
CREATE MACRO to_regclass(_name) AS CASE replace(_name, 'pg_catalog.', '')
    WHEN 'pg_class' THEN 1259 WHEN 'pg_namespace' THEN 2615 WHEN 'pg_type' THEN 1247 WHEN 'pg_constraint' THEN 2606
    WHEN 'pg_proc' THEN 1255 ELSE (SELECT min(_r.oid) FROM relations _r
        WHERE replace(_name, '"', '') IN (_r.schema || '.' || _r.name, if(_r.schema = '{default_schema}', _r.name, ''))) END;
CREATE MACRO to_regtype(_name) AS
    (SELECT min(_t.oid) FROM scalar_types _t WHERE replace(_name, '"', '') IN (_t.name, _t.sql_name));
CREATE MACRO to_regnamespace(_name) AS (SELECT min(_n.oid) FROM pg_namespace _n WHERE _n.nspname = _name);
CREATE MACRO format_type(_oid, _modifier) AS type_with_modifier(_oid::UINTEGER, _modifier::INT);
CREATE MACRO name_of_regtype(_oid) AS format_type(_oid, NULL);
CREATE MACRO name_of_regclass(_oid) AS map_extract_value((SELECT map(list(oid), list(quoted_name(name))) FROM relations), _oid);
CREATE MACRO name_of_regnamespace(_oid) AS map_extract_value((SELECT map(list(oid), list(nspname)) FROM pg_namespace), _oid);

CREATE MACRO pg_table_is_visible(_oid) AS
    _oid IN (SELECT oid FROM pg_class WHERE relnamespace = schema_oid('{default_schema}'));
CREATE MACRO description_of(_oid, _position) AS
    map_extract_value((SELECT map(list(objoid || ' ' || objsubid), list(description)) FROM pg_description), _oid || ' ' || _position);
CREATE MACRO col_description(_oid, _position) AS description_of(_oid, _position);
CREATE MACRO obj_description(_oid) AS description_of(_oid, 0), (_oid, _catalog) AS description_of(_oid, 0);
CREATE MACRO view_query(_oid) AS map_extract_value((SELECT map(list(oid), list(query_in(definition))) FROM relations), _oid::BIGINT);
CREATE MACRO pg_get_viewdef(_oid) AS view_query(_oid), (_oid, _pretty) AS view_query(_oid);
CREATE MACRO key_definition(_oid) AS map_extract_value(
    (SELECT map(list(oid), list(if(is_primary, 'PRIMARY KEY (', 'UNIQUE (') || column_list || ')')) FROM keys), _oid);
CREATE MACRO pg_get_constraintdef(_oid) AS key_definition(_oid), (_oid, _pretty) AS key_definition(_oid);
-- The whole definition is the part 0, and each column is one after it.
CREATE MACRO index_part(_oid, _part) AS map_extract_value((SELECT map(list(index_oid), list(list_prepend(indexdef, columns)))
    FROM keys JOIN pg_indexes ON (schemaname, tablename, indexname) = (schema, table_name, name)), _oid)[_part + 1];
CREATE MACRO pg_get_indexdef(_oid) AS index_part(_oid, 0), (_oid, _part, _pretty) AS index_part(_oid, _part);
CREATE MACRO pg_get_expr(_sql, _table) AS _sql, (_sql, _table, _pretty) AS _sql;
CREATE MACRO _pg_expandarray(_list) AS unnest([{x: _list[i], n: i} FOR i IN range(1, len(_list) + 1)]);
CREATE MACRO pg_get_keywords() AS TABLE SELECT unnest(string_split(lower('{reserved_words}'), ' ')) AS word;

CREATE MACRO pg_get_userbyid(_oid) AS 'sipql';
CREATE MACRO pg_encoding_to_char(_encoding) AS 'UTF8';
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_my_temp_schema() AS 0;
CREATE MACRO pg_is_other_temp_schema(_oid) AS false;
CREATE MACRO pg_type_is_visible(_oid) AS true;
CREATE MACRO pg_function_is_visible(_oid) AS true;
CREATE MACRO pg_collation_is_visible(_oid) AS true;
CREATE MACRO pg_relation_is_publishable(_oid) AS false;
CREATE MACRO pg_get_serial_sequence(_table, _column) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(_oid) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_result(_oid) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_arguments(_oid) AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef(_oid) AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef(_oid, _pretty) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_sqlbody(_oid) AS NULL::VARCHAR;
CREATE MACRO pg_advisory_unlock_all() AS NULL::VARCHAR;
CREATE MACRO pg_stat_get_numscans(_oid) AS 0;
CREATE MACRO pg_database_size(_name) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_location(_oid) AS '';
CREATE MACRO shobj_description(_oid, _catalog) AS NULL::VARCHAR;
CREATE MACRO pg_table_size(_oid) AS NULL::BIGINT;
CREATE MACRO pg_relation_size(_oid) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(_oid) AS NULL::BIGINT;
CREATE MACRO pg_size_pretty(_bytes) AS format_bytes(_bytes);
CREATE MACRO is_a_read(_privileges) AS regexp_matches(_privileges, 'select|usage|connect', 'i');
CREATE MACRO has_table_privilege(_table, _what) AS is_a_read(_what), (_user, _table, _what) AS is_a_read(_what);
CREATE MACRO has_any_column_privilege(_table, _what) AS is_a_read(_what), (_user, _table, _what) AS is_a_read(_what);
CREATE MACRO has_schema_privilege(_schema, _what) AS is_a_read(_what), (_user, _schema, _what) AS is_a_read(_what);
CREATE MACRO has_database_privilege(_db, _what) AS is_a_read(_what), (_user, _db, _what) AS is_a_read(_what);
CREATE MACRO quote_ident(_name) AS quoted_name(_name);
CREATE MACRO parse_ident(_name) AS string_split(replace(_name, '"', ''), '.');
CREATE MACRO "row of string_to_array"(_text, _separator) AS TABLE SELECT string_split(_text, _separator);
CREATE MACRO array_remove(_list, _item) AS [it FOR it IN _list IF it IS DISTINCT FROM _item];
CREATE MACRO array_lower(_list, _dimension) AS if(len(_list) > 0, 1, NULL);
CREATE MACRO array_upper(_list, _dimension) AS nullif(len(_list), 0);

-- information_schema, with PostgreSQL's names for the types.
CREATE MACRO "rows of schemata"(db) AS TABLE
SELECT db AS catalog_name, nspname AS schema_name, 'sipql' AS schema_owner FROM pg_namespace;
CREATE MACRO "rows of tables"(db) AS TABLE
SELECT db AS table_catalog, schema AS table_schema, name AS table_name,
    if(kind = 'r', 'BASE TABLE', 'VIEW') AS table_type, 'NO' AS is_insertable_into
FROM relations;
CREATE MACRO "rows of views"(db) AS TABLE
SELECT db AS table_catalog, schema AS table_schema, name AS table_name, query_in(definition) AS view_definition
FROM relations WHERE kind <> 'r';
CREATE MACRO "rows of columns"(db) AS TABLE
SELECT db AS table_catalog, r.schema AS table_schema, r.name AS table_name, c.name AS column_name,
    position::INT AS ordinal_position, default_sql AS column_default, if(is_required, 'NO', 'YES') AS is_nullable,
    if(typcategory = 'A', 'ARRAY', format_type(t.oid, NULL)) AS data_type, NULL::INT AS character_maximum_length,
    CASE typname WHEN 'int2' THEN 16 WHEN 'int4' THEN 32 WHEN 'int8' THEN 64 WHEN 'float4' THEN 24
        WHEN 'float8' THEN 53 WHEN 'numeric' THEN (nullif(carrier_modifier(type), -1) - 4) >> 16 END AS numeric_precision,
    CASE WHEN typname = 'numeric' THEN 10 WHEN typcategory = 'N' THEN 2 END AS numeric_precision_radix,
    CASE WHEN typname = 'numeric' THEN (nullif(carrier_modifier(type), -1) - 4) & 65535
        WHEN typname ~ '^(int.)$' THEN 0 END AS numeric_scale,
    CASE WHEN typname = 'date' THEN 0 WHEN typcategory IN ('D', 'T') THEN 6 END AS datetime_precision,
    NULL::VARCHAR AS collation_name, NULL::VARCHAR AS domain_name, db AS udt_catalog, 'pg_catalog' AS udt_schema,
    typname AS udt_name, 'NO' AS is_identity, NULL::VARCHAR AS identity_generation, 'NEVER' AS is_generated,
    NULL::VARCHAR AS generation_expression, 'NO' AS is_updatable
FROM served_columns c JOIN relations r USING (key) JOIN pg_type t ON t.oid = carrier_oid(type)
ORDER BY key, position;
CREATE MACRO "rows of table_constraints"(db) AS TABLE
SELECT db AS constraint_catalog, schema AS constraint_schema, name AS constraint_name, db AS table_catalog,
    schema AS table_schema, table_name, if(is_primary, 'PRIMARY KEY', 'UNIQUE') AS constraint_type
FROM keys;
CREATE MACRO "rows of key_column_usage"(db) AS TABLE
SELECT db AS constraint_catalog, schema AS constraint_schema, name AS constraint_name, db AS table_catalog,
    schema AS table_schema, table_name, column_name, ordinal_position::INT AS ordinal_position,
    NULL::INT AS position_in_unique_constraint
FROM keys, unnest(columns) WITH ORDINALITY u(column_name, ordinal_position);
CREATE MACRO "rows of constraint_column_usage"(db) AS TABLE FROM "rows of key_column_usage"(db);
CREATE MACRO "rows of referential_constraints"(db) AS TABLE
SELECT db AS constraint_catalog, '' AS constraint_schema, '' AS constraint_name, db AS unique_constraint_catalog,
    '' AS unique_constraint_schema, '' AS unique_constraint_name, '' AS update_rule, '' AS delete_rule
WHERE false;
