import { streamText } from "ai";

// Takes the place of the SDK's function, so that a program streams.
export async function generateText(options) {
  const result = streamText(options);
  await result.consumeStream();
  return { content: await result.content, response: await result.response };
}
