import { generateText, stepCountIs } from "ai";
import { model, prompt, session, tools, user } from "./chores.mjs";

tools.wipe_disk.needsApproval = true;
const options = { model, tools, stopWhen: stepCountIs(9), messages: [{ role: "user", content: prompt }] };

// The manual's lines

const { approvalId } = result.content.find((part) => part.type === "tool-approval-request");
const no = { type: "tool-approval-response", approvalId, approved: false, reason: "Not on my watch." };
options.messages.push(...result.response.messages, { role: "tool", content: [no] });
{
  // The manual's lines
}
