/*
 * binary.c
 *	  The binary form of a set, for clients and for partial aggregate states.
 *
 * set.h gives the format.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"

#include "type/detoast.h"
#include "type/textsize.h"

#define BINARY_HEADER_SIZE 6
#define BINARY_SESSION_SIZE 32

void
set_write_binary(StringInfo out, TimeKind kind, const Run *sessions, int count)
{
	enlargeStringInfo(out, BINARY_HEADER_SIZE + BINARY_SESSION_SIZE * count);
	pq_writeint8(out, SET_VERSION);
	pq_writeint8(out, bound_kind(kind));
	pq_writeint32(out, count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		pq_writeint64(out, sessions[i].start);
		pq_writeint64(out, sessions[i].last);
		pq_writeint64(out, sessions[i].end);
		pq_writeint64(out, sessions[i].events);
	}
}

static void __attribute__((noreturn)) report_bad_binary(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
			errmsg("invalid set of sessions"), errdetail_internal("%s", detail));
}

SessionSet *
set_read_binary(StringInfo in)
{
	SessionSet *set;
	int kind;
	uint32 count;

	if (in->len - in->cursor < BINARY_HEADER_SIZE)
		report_bad_binary("The header is incomplete.");
	if (pq_getmsgbyte(in) != SET_VERSION)
		report_bad_binary("The format version is unknown.");
	kind = pq_getmsgbyte(in);
	if (kind < TIME_TIMESTAMPTZ || kind > TIME_INT8)
		report_bad_binary("The time type is unknown.");
	count = pq_getmsgint(in, sizeof(uint32));
	if (count > (uint32) (in->len - in->cursor) / BINARY_SESSION_SIZE)
		report_bad_binary("There are fewer sessions than the header says.");

	set = set_allocate(kind, count);
	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		set->sessions[i].start = pq_getmsgint64(in);
		set->sessions[i].last = pq_getmsgint64(in);
		set->sessions[i].end = pq_getmsgint64(in);
		set->sessions[i].events = pq_getmsgint64(in);
	}
	set_check(set, ERRCODE_INVALID_BINARY_REPRESENTATION, NULL);
	return set;
}

static Datum
receive_set(FunctionCallInfo fcinfo, TimeKind kind)
{
	SessionSet *set = set_read_binary((StringInfo) PG_GETARG_POINTER(0));

	if (set->kind != kind)
		report_bad_binary("The set was written for another time type.");
	check_dumpable(kind, set->sessions, set_count(set), NULL);
	PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(tstzsessions_recv);
Datum
tstzsessions_recv(PG_FUNCTION_ARGS)
{
	return receive_set(fcinfo, TIME_TIMESTAMPTZ);
}

PG_FUNCTION_INFO_V1(tssessions_recv);
Datum
tssessions_recv(PG_FUNCTION_ARGS)
{
	return receive_set(fcinfo, TIME_TIMESTAMP);
}

PG_FUNCTION_INFO_V1(int8sessions_recv);
Datum
int8sessions_recv(PG_FUNCTION_ARGS)
{
	return receive_set(fcinfo, TIME_INT8);
}

PG_FUNCTION_INFO_V1(sessions_send);
Datum
sessions_send(PG_FUNCTION_ARGS)
{
	const SessionSet *set = PG_GETARG_SET(0);
	StringInfoData out;

	pq_begintypsend(&out);
	set_write_binary(&out, set->kind, set->sessions, set_count(set));
	PG_RETURN_BYTEA_P(pq_endtypsend(&out));
}
