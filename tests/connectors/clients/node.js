// Prints what npm's `pg` gets from the server at the URL that it is given.
const { Client } = require("pg");

async function main() {
  const client = new Client(process.argv[2]);
  await client.connect();
  const show = async (text, values) => console.log(JSON.stringify((await client.query(text, values)).rows));
  await show("SELECT id, tags, credit, name = $2 AS is_ann FROM customers WHERE id = $1", [1, "Ann"]);
  await show("SELECT id FROM orders WHERE id = ANY($1) ORDER BY id", [[2, 3]]);
  await client.query("FROM nowhere").catch((error) => console.log(error.code));
  await client.end();
}

main();
