/*
 * source.h
 *	  What the catalogs say about a stream's source table.
 */
#ifndef SESSIONWIN_SOURCE_H
#define SESSIONWIN_SOURCE_H

#include "stream/stream.h"

/* Equals no survey's, so that storing it makes the next refresh rebuild. */
#define NO_FINGERPRINT 0

typedef struct Survey
{
	int64 fingerprint; /* changes whenever rows may have passed the queue by */
	List *triggers;	   /* the capture trigger of each table that holds rows */
	bool fleeting;	   /* might they pass it by, and leave the fingerprint alone? */
} Survey;

extern Survey source_survey(const Stream *stream);
extern bool source_is_indexed(const Definition *definition);

#endif /* SESSIONWIN_SOURCE_H */
