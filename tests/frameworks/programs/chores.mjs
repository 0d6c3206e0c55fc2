// What each program's agent works with. A tool that really runs says so in the file `happened`.
import { appendFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { z } from "zod";

const tool = (name, work) => ({
  inputSchema: z.object({ path: z.string() }),
  execute: async ({ path }) => {
    appendFileSync("happened", `${name}\n`);
    return work(path);
  },
});

export const [prompt, user, session] = ["Tidy up.", "alice@example.com", "chat-7"];
export const model = createOpenAICompatible({ name: "local", baseURL: process.env.OPENAI_BASE_URL })("stand-in");
export const tools = {
  read_file: tool("read_file", () => "buy milk"),
  delete_file: tool("delete_file", (path) => {
    throw new Error(`${path} is in use`);
  }),
  wipe_disk: tool("wipe_disk", () => "wiped"),
};
