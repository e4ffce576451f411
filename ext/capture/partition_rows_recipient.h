/* What partition_rows_write.c stores in a buffer row's origins, and partition_rows_read.c finds there. */
#ifndef PGT_PARTITION_ROWS_RECIPIENT_H
#define PGT_PARTITION_ROWS_RECIPIENT_H

typedef enum PartitionRowsKind
{
	PARTITION_ROWS_CHUNK,				/* the data is a chunk */
	PARTITION_ROWS_NOTE,					/* there is no data */
	PARTITION_ROWS_ARRIVAL				/* a note whose data is the snapshot under which the table arrived */
} PartitionRowsKind;

typedef struct PartitionRowsRecipient
{
	int32		vl_len_;
	Oid			relid;			/* the stream table */
	Oid			source;
	uint32		types;			/* a hash of the columns' types, since the plan may be replaced while the command is uncommitted */
	NameData	store;
	uint8		kind;
	bool		left_out_frozen_rows;
	int16		count;
	int16		attnums[FLEXIBLE_ARRAY_MEMBER];
} PartitionRowsRecipient;

#endif
