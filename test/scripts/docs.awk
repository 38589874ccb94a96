# Reads a page of the manual for docs.sh, and prints according to "mode":
#
#	script	the "sql" blocks, each after a command that marks the start of its output
#	page	the page, with its "text" blocks filled in from the file named by "output"
#	code	every code span and block

BEGIN {
	MARK = "-- example at line "
	if (mode == "page")
		read_output()
}

# Sets printed[n] to the output of the example that starts at line n.
function read_output(    line, n, blanks) {
	while ((getline line <output) > 0) {
		sub(/ +$/, "", line)
		if (index(line, MARK) == 1) {
			n = substr(line, length(MARK) + 1)
			printed[n] = blanks = ""
		} else if (line == "")
			blanks = blanks "\n"
		else {
			printed[n] = printed[n] blanks line "\n"
			blanks = ""
		}
	}
}

function fail(message) {
	printf "%s:%d: %s\n%s", FILENAME, example, message, printed[example] >"/dev/stderr"
	status = 1
}

# Only an example that shows its output may fail.
function finish_example(shown) {
	if (example && mode == "page") {
		if (!(example in printed))
			fail("psql did not reach this example")
		else if (!shown && printed[example] ~ /(ERROR|FATAL|error): |invalid command/)
			fail("this example failed")
	}
	example = 0
}

fence && /^```$/ {
	fence = ""
	if (mode == "page")
		print
	next
}

fence {
	if (mode == "code" || (mode == "script" && fence == "sql") ||
		(mode == "page" && fence != "output"))
		print
	next
}

mode == "page" { print }

mode == "code" {
	spans = split($0, part, "`")
	for (i = 2; i < spans; i += 2)
		print part[i]
}

example && /^```text$/ {
	fence = "output"
	if (mode == "page")
		printf "%s", printed[example]
	finish_example(1)
	next
}

/[^ ]/ { finish_example(0) }

/^```sql$/ {
	fence = "sql"
	example = FNR
	# The semicolon ends an example that lacks its own.
	if (mode == "script")
		print ";\n\\echo '" MARK example "'"
	next
}

/^```/ { fence = "other" }

END {
	finish_example(0)
	exit status
}
