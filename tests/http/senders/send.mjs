// Posts SIZE bytes to URL with TOKEN, and prints the reply.
const [url, token, size] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const reply = await fetch(url, { method: "POST", headers, body: new Uint8Array(Number(size)) });
console.log(await reply.text());
