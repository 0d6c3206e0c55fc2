import { generateText, stepCountIs } from "ai";
import { model, prompt, session, tools, user } from "./chores.mjs";

const options = { model, prompt, tools, stopWhen: stepCountIs(9), toolApproval: { wipe_disk: "denied" } };
