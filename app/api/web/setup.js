// Whether the server needs a key, and its built-in examples.

import { get } from "./api.js";

export const setup = await get("static/setup.json");
