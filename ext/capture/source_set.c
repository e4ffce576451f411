/*
 * A set has a row for each of its members. The rows commit with the first buffer
 * row that relies on them, so a snapshot that sees the one sees the others. They are
 * read with SnapshotSelf, which takes no predicate lock in a SERIALIZABLE writer.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/array.h"
#include "utils/snapmgr.h"

#include "ext/capture/source_set.h"
#include "ext/catalog/catalog.h"

/*
 * Each set of a source costs its consumers one more index lookup. So a source has
 * only a few, and only one transaction in so many lists its set. The sets that are
 * listed are then those that recur.
 */
#define MAX_SETS_OF_SOURCE 8
#define LIST_ONE_IN 32

enum
{
	SET_SOURCE, SET_KEY, SET_MEMBERS, SET_COLUMNS
};

List *
source_keys(Oid source)
{
	List	   *keys = list_make1_oid(source);
	CatalogScan sets;

	/* The rows of partitions are in no set, and the catalog of release 0.1.0 has no sets. */
	if (!OidIsValid(source) || !OidIsValid(catalog_relid("source_set")))
		return keys;
	catalog_begin(&sets, "source_set", "source_set_source", source, SnapshotSelf, AccessShareLock);
	while (catalog_next(&sets))
		keys = list_append_unique_oid(keys, DatumGetObjectId(sets.values[SET_KEY]));
	catalog_end(&sets);
	return keys;
}

static ArrayType *
as_array(List *sources)
{
	Datum	   *members = palloc(list_length(sources) * sizeof(Datum));

	for (int i = 0; i < list_length(sources); i++)
		members[i] = ObjectIdGetDatum(list_nth_oid(sources, i));
	return construct_array(members, list_length(sources), OIDOID, sizeof(Oid), true, TYPALIGN_INT);
}

static bool
is_listed(Oid first, ArrayType *members)
{
	CatalogScan sets;
	bool		found = false;

	catalog_begin(&sets, "source_set", "source_set_source", first, SnapshotSelf, AccessShareLock);
	while (!found && catalog_next(&sets))
	{
		ArrayType  *listed = DatumGetArrayTypeP(sets.values[SET_MEMBERS]);

		found = VARSIZE(listed) == VARSIZE(members) && memcmp(listed, members, VARSIZE(members)) == 0;
	}
	catalog_end(&sets);
	return found;
}

static bool
try_to_list(List *sources, ArrayType *members, Oid key)
{
	ListCell   *cell;

	if (murmurhash32(GetTopTransactionId()) % LIST_ONE_IN != 0)
		return false;
	foreach(cell, sources)
		if (list_length(source_keys(lfirst_oid(cell))) > MAX_SETS_OF_SOURCE)
			return false;
	foreach(cell, sources)
	{
		Datum		values[SET_COLUMNS] = {ObjectIdGetDatum(lfirst_oid(cell)), ObjectIdGetDatum(key), PointerGetDatum(members)};
		bool		nulls[SET_COLUMNS] = {0};

		catalog_insert("source_set", values, nulls);
	}
	return true;
}

/* A shared row names its sources, so it does no harm if a key equals another, or a table's OID. */
Oid
source_set_key(List *sources)
{
	ArrayType  *members;
	Oid			key;

	if (!OidIsValid(catalog_relid("source_set")))
		return InvalidOid;
	members = as_array(sources);
	key = hash_bytes((unsigned char *) ARR_DATA_PTR(members), list_length(sources) * sizeof(Oid)) | 1;
	return is_listed(linitial_oid(sources), members) || try_to_list(sources, members, key) ? key : InvalidOid;
}
