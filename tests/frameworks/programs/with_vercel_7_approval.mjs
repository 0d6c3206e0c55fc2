import { generateText, stepCountIs } from "ai";
import { model, prompt, session, tools, user } from "./chores.mjs";

const messages = [{ role: "user", content: prompt }];
const options = { model, tools, messages, stopWhen: stepCountIs(9), toolApproval: { wipe_disk: "user-approval" } };

// The manual's lines

const { approvalId } = result.content.find((part) => part.type === "tool-approval-request");
const no = { type: "tool-approval-response", approvalId, approved: false, reason: "Not on my watch." };
options.messages.push(...result.responseMessages, { role: "tool", content: [no] });
await generateText({
  ...options,
  runtimeContext: { userId: user, sessionId: session },
  telemetry: { functionId: "janitor", includeRuntimeContext: { userId: true, sessionId: true } },
});
