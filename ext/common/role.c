#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/guc.h"

#include "ext/common/json.h"
#include "ext/common/role.h"

#define SYSTEM_PATH "pg_catalog, pg_temp"

/*
 * The settings that a query's result can depend on through built-in functions.
 * A value that names a locale, a file or an object can become invalid, as after
 * a restore on another host. The stand-in then takes its place, so that constants
 * still print and parse alike in every session. A query that reads such a
 * setting is not run at all: see inspect() in sql/plan/inspect.sql.
 */
static const struct
{
	const char *name;
	const char *stand_in;
}			saved_settings[] = {
	{"search_path"}, {"TimeZone", "GMT"}, {"timezone_abbreviations", "Default"}, {"DateStyle"}, {"IntervalStyle"},
	{"extra_float_digits"}, {"bytea_output"}, {"lc_monetary", "C"}, {"lc_numeric", "C"}, {"lc_time", "C"},
	{"default_text_search_config", "pg_catalog.simple"}, {"xmlbinary"}, {"xmloption"}
};

void
setting_force(const char *name, const char *value)
{
	if (strcmp(GetConfigOption(name, false, false), value) != 0)
		(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
}

/* Checking a value that names an object raises an error if the role may not use its schema, so the superuser does it. */
bool
setting_try(const char *name, const char *value)
{
	Oid			user;
	int			security_context;
	bool		valid;

	if (strcmp(GetConfigOption(name, false, false), value) == 0)
		return true;
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security_context | SECURITY_LOCAL_USERID_CHANGE);
	valid = set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, DEBUG5, false) != 0;
	SetUserIdAndSecContext(user, security_context);
	return valid;
}

/* For a setting of a library that may not be loaded, or one that older minor releases lack. */
static void
setting_force_if_known(const char *name, const char *value)
{
	if (GetConfigOption(name, true, false) != NULL)
		setting_force(name, value);
}

/* A definition can be written by its owner, so it may not name just any setting. canBeSaved in analysis/settings.go has the same rule. */
static bool
is_custom_setting(const char *name)
{
	return strcmp(name, "application_name") == 0 ||
		(strchr(name, '.') != NULL && pg_strncasecmp(name, "pg_trickle.", 11) != 0 && pg_strncasecmp(name, "pgtrickle_", 10) != 0);
}

/* These are saved only if the query reads them. One that was not set is saved as false, and can at best be made empty. */
static void
apply_custom_settings(Jsonb *settings)
{
	JsonbIterator *members = JsonbIteratorInit(&settings->root);
	JsonbIteratorToken token;
	JsonbValue	key;

	while ((token = JsonbIteratorNext(&members, &key, true)) != WJB_DONE)
	{
		char	   *name = token == WJB_KEY ? pnstrdup(key.val.string.val, key.val.string.len) : NULL;
		char	   *value;

		if (name == NULL || !is_custom_setting(name))
			continue;
		value = json_text(&settings->root, name);
		if (value != NULL || GetConfigOption(name, true, false) != NULL)
			(void) set_config_option(name, value ? value : "", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, DEBUG5, false);
	}
}

bool
setting_was_unset(Jsonb *settings, const char *name)
{
	char	   *folded = asc_tolower(name, strlen(name));
	JsonbValue *value = getKeyJsonValueFromContainer(&settings->root, folded, strlen(folded), NULL);

	return value != NULL && value->type == jbvBool;
}

bool
settings_read_times_differently(Jsonb *settings)
{
	static const char *const names[] = {"TimeZone", "timezone_abbreviations", "DateStyle"};

	for (int i = 0; i < lengthof(names); i++)
	{
		char	   *saved = json_text(&settings->root, names[i]);

		if (saved != NULL && strcmp(saved, GetConfigOption(names[i], false, false)) != 0)
			return true;
	}
	return false;
}

static RoleScope
role_enter(Oid role, int restrictions)
{
	RoleScope	scope;

	GetUserIdAndSecContext(&scope.user, &scope.security_context);
	SetUserIdAndSecContext(role, scope.security_context | SECURITY_LOCAL_USERID_CHANGE | restrictions);
	scope.settings_level = NewGUCNestLevel();
	return scope;
}

RoleScope
role_enter_owner(Oid owner, Jsonb *settings)
{
	RoleScope	scope = role_enter(owner, SECURITY_RESTRICTED_OPERATION);

	for (int i = 0; i < lengthof(saved_settings); i++)
	{
		char	   *value = settings ? json_text(&settings->root, saved_settings[i].name) : NULL;

		if (value == NULL && i == 0)
			setting_force("search_path", SYSTEM_PATH);
		else if (value != NULL && !setting_try(saved_settings[i].name, value))
			setting_force(saved_settings[i].name, saved_settings[i].stand_in ? saved_settings[i].stand_in : value);
	}
	/* The bodies of functions, and text that is cast to an array, are parsed as the query runs. */
	if (settings != NULL)
	{
		settings_force_standard_reading();
		apply_custom_settings(settings);
	}
	/* A session asks for these errors for its own statements, and the owner's query is not one of them. */
	setting_force_if_known("plpgsql.extra_errors", "none");
	setting_force_if_known("restrict_nonsystem_relation_kind", "");
	setting_force("row_security", "on");
	setting_force("quote_all_identifiers", "off");
	return scope;
}

void
settings_force_standard_reading(void)
{
	if (standard_conforming_strings && Array_nulls && !Transform_null_equals)
		return;
	setting_force("standard_conforming_strings", "on");
	setting_force("array_nulls", "on");
	setting_force("transform_null_equals", "off");
}

RoleScope
role_enter_system(void)
{
	RoleScope	scope = role_enter(BOOTSTRAP_SUPERUSERID, 0);

	setting_force("search_path", SYSTEM_PATH);
	setting_force("quote_all_identifiers", "off");
	settings_force_standard_reading();
	return scope;
}

void
role_leave(RoleScope scope)
{
	AtEOXact_GUC(false, scope.settings_level);
	SetUserIdAndSecContext(scope.user, scope.security_context);
}

int
settings_enter_exact_sql(void)
{
	int			level = NewGUCNestLevel();

	setting_force("search_path", SYSTEM_PATH);
	settings_force_standard_reading();
	setting_force("DateStyle", "ISO, MDY");
	setting_force("IntervalStyle", "postgres");
	setting_force("extra_float_digits", "1");
	return level;
}

/* saved_settings() → text[] */
PG_FUNCTION_INFO_V1(pgt_saved_settings);
Datum
pgt_saved_settings(PG_FUNCTION_ARGS)
{
	Datum		names[lengthof(saved_settings)];

	for (int i = 0; i < lengthof(saved_settings); i++)
		names[i] = CStringGetTextDatum(saved_settings[i].name);
	PG_RETURN_POINTER(construct_array(names, lengthof(names), TEXTOID, -1, false, TYPALIGN_INT));
}

/* run_as(role oid, settings jsonb, sql text) → the first value of the result */
PG_FUNCTION_INFO_V1(pgt_run_as);
Datum
pgt_run_as(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	RoleScope	scope = role_enter_owner(PG_GETARG_OID(0), PG_GETARG_JSONB_P(1));
	char	   *value = NULL;
	int			status;

	SPI_connect();
	status = SPI_execute(text_to_cstring(PG_GETARG_TEXT_PP(2)), false, 0);
	if (status < 0)
		elog(ERROR, "could not run statement: %s", SPI_result_code_string(status));
	if (SPI_tuptable != NULL && SPI_processed > 0)
		value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
	if (value != NULL)
		value = MemoryContextStrdup(caller, value);
	SPI_finish();
	role_leave(scope);

	if (value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(value));
}
