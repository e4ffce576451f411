#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "netting.h"

/* What is sorted: these, and then the row. */
enum
{
	KEY_HASH, ROW_HASH, WEIGHT, ROW
};

struct Netting
{
	TupleDesc	desc;
	int			count;
	Hasher	   *key;
	Hasher	   *whole;
	Tuplesortstate *sort;
	MemoryContext scratch;
	TupleTableSlot *in;
	TupleTableSlot *current;
	TupleTableSlot *ahead;
	bool		sorted;
};

Netting *
netting_begin(TupleDesc desc, int count, Hasher *key, int memory_kb)
{
	Netting    *netting = palloc0(sizeof(Netting));
	TupleDesc	sorted = CreateTemplateTupleDesc(ROW + count);
	AttrNumber	keys[] = {KEY_HASH + 1, ROW_HASH + 1};
	Oid			operators[] = {Int8LessOperator, Int8LessOperator};
	Oid			collations[] = {InvalidOid, InvalidOid};
	bool		nulls_first[] = {false, false};
	List	   *all = NIL;

	for (int i = 1; i <= ROW; i++)
		TupleDescInitBuiltinEntry(sorted, i, "n", INT8OID, -1, 0);
	for (int i = 1; i <= count; i++)
	{
		TupleDescCopyEntry(sorted, ROW + i, desc, i);
		all = lappend_int(all, i);
	}
	netting->desc = desc;
	netting->count = count;
	netting->key = key;
	netting->whole = hasher_create(desc, all, false);
	netting->sort = tuplesort_begin_heap(sorted, key ? 2 : 1, keys, operators, collations, nulls_first,
										 memory_kb, NULL, TUPLESORT_NONE);
	netting->scratch = AllocSetContextCreate(CurrentMemoryContext, "pg_trickle netting", ALLOCSET_DEFAULT_SIZES);
	netting->in = MakeSingleTupleTableSlot(sorted, &TTSOpsVirtual);
	netting->current = MakeSingleTupleTableSlot(sorted, &TTSOpsMinimalTuple);
	netting->ahead = MakeSingleTupleTableSlot(sorted, &TTSOpsMinimalTuple);
	return netting;
}

void
netting_add(void *arg, Datum *values, bool *nulls, int64 weight)
{
	Netting    *netting = arg;
	TupleTableSlot *in = ExecClearTuple(netting->in);
	MemoryContext caller = MemoryContextSwitchTo(netting->scratch);
	int64		row_hash = hasher_hash(netting->whole, values, nulls);

	CHECK_FOR_INTERRUPTS();
	in->tts_values[KEY_HASH] = Int64GetDatum(netting->key ? hasher_hash(netting->key, values, nulls) : row_hash);
	in->tts_values[ROW_HASH] = Int64GetDatum(row_hash);
	in->tts_values[WEIGHT] = Int64GetDatum(weight);
	memcpy(in->tts_values + ROW, values, netting->count * sizeof(Datum));
	memcpy(in->tts_isnull + ROW, nulls, netting->count * sizeof(bool));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(netting->scratch);
	tuplesort_puttupleslot(netting->sort, ExecStoreVirtualTuple(in));
}

static bool
read_ahead(Netting *netting)
{
	MemoryContext caller = MemoryContextSwitchTo(netting->ahead->tts_mcxt);
	bool		found = tuplesort_gettupleslot(netting->sort, true, true, netting->ahead, NULL);

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	if (found)
		slot_getallattrs(netting->ahead);
	return found;
}

static bool
same_row(Netting *netting, TupleTableSlot *a, TupleTableSlot *b)
{
	if (a->tts_values[ROW_HASH] != b->tts_values[ROW_HASH])
		return false;
	for (int i = 0; i < netting->count; i++)
		if (!same_image(TupleDescAttr(netting->desc, i), a->tts_values[ROW + i], a->tts_isnull[ROW + i],
						b->tts_values[ROW + i], b->tts_isnull[ROW + i]))
			return false;
	return true;
}

bool
netting_next(Netting *netting, NetRow *row)
{
	if (!netting->sorted)
	{
		tuplesort_performsort(netting->sort);
		netting->sorted = true;
		read_ahead(netting);
	}
	while (!TTS_EMPTY(netting->ahead))
	{
		TupleTableSlot *first = netting->ahead;
		int64		weight = DatumGetInt64(first->tts_values[WEIGHT]);

		netting->ahead = netting->current;
		netting->current = first;
		while (read_ahead(netting) && same_row(netting, first, netting->ahead))
			weight += DatumGetInt64(netting->ahead->tts_values[WEIGHT]);
		if (weight != 0)
		{
			*row = (NetRow) {first->tts_values + ROW, first->tts_isnull + ROW, weight,
			DatumGetInt64(first->tts_values[KEY_HASH]), DatumGetInt64(first->tts_values[ROW_HASH])};
			return true;
		}
	}
	return false;
}

int64
netting_row_hash(Netting *netting, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(netting->scratch);
	int64		hash = hasher_hash(netting->whole, values, nulls);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(netting->scratch);
	return hash;
}

void
netting_end(Netting *netting)
{
	ExecDropSingleTupleTableSlot(netting->current);
	ExecDropSingleTupleTableSlot(netting->ahead);
	tuplesort_end(netting->sort);
	MemoryContextDelete(netting->scratch);
}
