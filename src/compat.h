/*
 * compat.h
 *	  Every difference between the supported PostgreSQL majors.
 *
 * The code is written for the newest major; older ones get its names here.
 */
#ifndef SESSIONWIN_COMPAT_H
#define SESSIONWIN_COMPAT_H

#if PG_VERSION_NUM < 140000 || PG_VERSION_NUM >= 190000
#error "sessionwin supports PostgreSQL 14 to 18"
#endif

#if SIZEOF_VOID_P != 8
#error "sessionwin needs a 64-bit server"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
#define json_errsave_error(error, lexer, context) json_ereport_error(error, lexer)
#endif

#if PG_VERSION_NUM < 170000
#define INTERVAL_NOT_FINITE(interval) false
#define new_json_lexer(json, length) \
	makeJsonLexContextCstringLen(json, length, GetDatabaseEncoding(), true)
#else
#define new_json_lexer(json, length) \
	makeJsonLexContextCstringLen(NULL, json, length, GetDatabaseEncoding(), true)
#endif

#endif /* SESSIONWIN_COMPAT_H */
