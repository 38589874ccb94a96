/*
 * exchange.c
 *	  Bringing each partition together in one of the processes of a parallel query.
 *
 * Each member first fills a private spool from its share of the input.  When all
 * have finished, they divide the partitions among themselves by size and hand
 * them over.  From then on none needs another, and each returns its own keys.
 *
 * If nobody has spilled, chunks pass through a small outbox for each member, in
 * rounds.  Copying twice within the cache is far cheaper than faulting in a large
 * shared area, and does not need one to be available.  If anybody has spilled,
 * or has a row that no outbox can take, all write out the others' partitions, and read
 * each other's files.
 *
 * Waiting at the barrier cannot deadlock, because no member returns a row while
 * it is attached.  A process that starts after the input has been read stays out.
 */
#include "postgres.h"

#include <fcntl.h>

#include "pgstat.h"
#include "port/atomics.h"
#include "storage/barrier.h"

#include "partition/exchange.h"

#define OUTBOX_CHUNKS 32

/* What a member has of a partition. */
typedef struct Share
{
	int64 items;
	int64 file_words;
	ChunkLink spilled;
} Share;

/* In an outbox, this precedes the words of each chunk. */
typedef struct Parcel
{
	uint32 partition;
	uint32 length;
} Parcel;

typedef struct Member
{
	bool spilled;
	Size outbox_length;
	Share shares[FLEXIBLE_ARRAY_MEMBER]; /* and after them the outbox */
} Member;

struct Exchange
{
	SpoolShape shape;
	dsm_handle segment;
	SharedFileSet fileset;
	Barrier barrier;
	pg_atomic_uint32 members;
	uint64 data[FLEXIBLE_ARRAY_MEMBER]; /* the Members */
};

static Size
outbox_words(SpoolShape shape)
{
	return OUTBOX_CHUNKS * (shape.chunk_words + 1);
}

static Size
member_size(SpoolShape shape)
{
	return offsetof(Member, shares) + (sizeof(Share) << shape.bits) +
		   sizeof(uint64) * outbox_words(shape);
}

static Member *
get_member(Exchange *exchange, int number)
{
	return (Member *) ((char *) exchange->data + number * member_size(exchange->shape));
}

static uint64 *
get_outbox(Exchange *exchange, int number)
{
	return (uint64 *) &get_member(exchange, number)->shares[1 << exchange->shape.bits];
}

static char *
file_name(int member)
{
	return psprintf("sessions%d", member);
}

static void
wait_for_all(Exchange *exchange)
{
	BarrierArriveAndWait(&exchange->barrier, PG_WAIT_EXTENSION);
}

Size
exchange_size(SpoolShape shape, int processes)
{
	return offsetof(Exchange, data) + processes * member_size(shape);
}

void
exchange_init(Exchange *exchange, SpoolShape shape, dsm_segment *segment)
{
	exchange->shape = shape;
	exchange->segment = dsm_segment_handle(segment);
	SharedFileSetInit(&exchange->fileset, segment);
	BarrierInit(&exchange->barrier, 0);
	pg_atomic_init_u32(&exchange->members, 0);
}

void
exchange_reinit(Exchange *exchange)
{
	SharedFileSetDeleteAll(&exchange->fileset);
	BarrierInit(&exchange->barrier, 0);
	pg_atomic_write_u32(&exchange->members, 0);
}

void
exchange_attach(Exchange *exchange)
{
	SharedFileSetAttach(&exchange->fileset, dsm_find_mapping(exchange->segment));
}

/* Become a member and return a spool to fill, or return NULL if it is too late. */
Spool *
exchange_join(Exchange *exchange, int *member)
{
	Spool *spool;

	if (BarrierAttach(&exchange->barrier) != 0)
	{
		BarrierDetach(&exchange->barrier);
		return NULL;
	}
	*member = pg_atomic_fetch_add_u32(&exchange->members, 1);
	spool = spool_create(exchange->shape);
	spool->fileset = &exchange->fileset;
	spool->file_name = file_name(*member);
	return spool;
}

/*
 * Give each partition to the member that has the fewest items so far, taking
 * the outsize ones first.  Every member comes to the same result.
 */
static void
assign_owners(Exchange *exchange, int members, int me, Spool *spool, int *owners)
{
	int partitions = spool_partitions(spool);
	int64 *loads = palloc0(sizeof(int64) * members);
	int64 *items = palloc0(sizeof(int64) * partitions);
	int64 total = 0;

	for (int p = 0; p < partitions; p++)
	{
		for (int m = 0; m < members; m++)
			items[p] += get_member(exchange, m)->shares[p].items;
		total += items[p];
	}

	for (int i = 0; i < 2 * partitions; i++)
	{
		int p = i % partitions;
		int owner = 0;

		if ((items[p] > 2 * total / partitions) != (i < partitions))
			continue;
		for (int m = 1; m < members; m++)
			if (loads[m] < loads[owner])
				owner = m;
		loads[owner] += items[p];
		owners[p] = owner;
		spool->cursors[p].items = owner == me ? items[p] : 0;
	}
	pfree(loads);
	pfree(items);
}

static void
exchange_files(Exchange *exchange, int members, int me, Spool *spool, const int *owners)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->context);

	for (int p = 0; p < spool_partitions(spool); p++)
	{
		Share *share = &get_member(exchange, me)->shares[p];
		Partition *partition = &spool->partitions[p];

		if (owners[p] != me)
			spool_spill(spool, p);
		share->spilled = partition->spilled;
		share->file_words = partition->file_words;
		*partition = (Partition){.first = partition->first, .last = partition->last};
	}
	if (spool->file)
		BufFileClose(spool->file);
	spool->file = NULL;
	spool->file_end = (FilePlace){0};
	wait_for_all(exchange);

	for (int m = 0; m < members; m++)
	{
		BufFile *file = NULL;

		for (int p = 0; p < spool_partitions(spool); p++)
		{
			const Share *share = &get_member(exchange, m)->shares[p];

			if (owners[p] != me || share->file_words == 0)
				continue;
			if (file == NULL)
			{
				file = shared_file_open(&exchange->fileset, file_name(m));
				spool->other_files = lappend(spool->other_files, file);
			}
			spool_add_chain(spool, p, file, share->spilled, share->file_words);
		}
	}
	MemoryContextSwitchTo(caller);
}

/* Move chunks of others' partitions, from *next on, to our outbox until it is full. */
static void
fill_outbox(Exchange *exchange, int me, Spool *spool, const int *owners, int *next)
{
	uint64 *outbox = get_outbox(exchange, me);
	Size length = 0;

	while (*next < spool_partitions(spool))
	{
		Chunk *chunk = owners[*next] == me ? NULL : spool->partitions[*next].first;

		if (chunk == NULL)
		{
			(*next)++;
			continue;
		}
		if (length + 1 + chunk->length > outbox_words(spool->shape))
			break;
		spool_take_chunk(spool, *next);
		*(Parcel *) &outbox[length++] = (Parcel){*next, chunk->length};
		memcpy(&outbox[length], chunk->words, sizeof(uint64) * chunk->length);
		length += chunk->length;
		spool_free_chunk(spool, chunk);
	}
	get_member(exchange, me)->outbox_length = length;
}

static void
exchange_chunks(Exchange *exchange, int members, int me, Spool *spool,
				const int *owners)
{
	int next = 0;
	bool any;

	do
	{
		any = false;
		fill_outbox(exchange, me, spool, owners, &next);
		wait_for_all(exchange);
		for (int m = 0; m < members; m++)
		{
			const uint64 *word = get_outbox(exchange, m);
			const uint64 *end = word + get_member(exchange, m)->outbox_length;

			while (word < end)
			{
				Parcel parcel = *(const Parcel *) word++;

				if (owners[parcel.partition] == me)
					spool_add_chunk(spool, parcel.partition, word, parcel.length);
				word += parcel.length;
				any = true;
			}
		}
		wait_for_all(exchange);
	} while (any);
}

/* Leaves in the spool all the records of some partitions, and none of the rest. */
void
exchange_partitions(Exchange *exchange, int me, Spool *spool)
{
	Member *self = get_member(exchange, me);
	int owners[MAX_PARTITIONS] = {0};
	bool spilled = false;
	int members;

	self->spilled =
		spool->file != NULL || spool->longest_chunk >= outbox_words(spool->shape);
	for (int p = 0; p < spool_partitions(spool); p++)
		self->shares[p].items = spool->cursors[p].items;
	wait_for_all(exchange);

	members = pg_atomic_read_u32(&exchange->members);
	for (int m = 0; m < members; m++)
		spilled |= get_member(exchange, m)->spilled;
	assign_owners(exchange, members, me, spool, owners);

	if (spilled)
		exchange_files(exchange, members, me, spool, owners);

	/* Whatever is spilled from here on is for us alone. */
	spool->fileset = NULL;
	if (!spilled)
		exchange_chunks(exchange, members, me, spool, owners);
	BarrierDetach(&exchange->barrier);
}
