import { Client } from "./lib/index.js";

export const client = new Client(new URL(".", location.href));
