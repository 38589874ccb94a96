const assert = require('node:assert/strict');
const { Client } = require('pg');

async function main() {
  const client = new Client();
  await client.connect();
  const row = async (sql, ...values) => (await client.query(sql, values)).rows[0];

  // node-postgres leaves a range as text, so take its bounds in SQL.
  assert.deepEqual(
    await row(
      `SELECT lower(s), upper(s), n
       FROM (SELECT session(ts, $1) AS s, count(*)::int AS n FROM events GROUP BY s) b`,
      '30 min'),
    { lower: new Date('2026-03-02T09:00Z'), upper: new Date('2026-03-02T09:40Z'), n: 2 });

  const { text, parsed } = await row(
    'SELECT w AS text, w::jsonb AS parsed FROM (SELECT session_window(ts, $1) AS w FROM events) s',
    '30 min');
  assert.deepEqual(JSON.parse(text), parsed);
  assert.deepEqual(new Date(parsed[0].last_event), new Date('2026-03-02T09:10Z'));
  assert.deepEqual(await row('SELECT num_events($1::tstzsessions)::int AS n', text), { n: 2 });
  await client.end();
}

main();
