import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { isJsonObject, JsonText } from '../../base/json-text.js';
import type { Command } from '../../domain/commands.js';
import { writeResult } from '../../tools/result-text.js';
import { Count, Name, parseArgument } from '../arguments.js';
import type { Limits } from '../limits.js';

/** Checks the arguments of `decide`. Only the owner can check an edited input against the tool's schema. */
export function decideCommand(given: object, { messageChars }: Limits): Extract<Command, { type: 'decide' }> {
  const Decision = z
    .strictObject({
      callId: z.string(),
      approved: z.boolean(),
      reason: z.string().max(messageChars).optional(),
      by: Name.optional(),
      all: z.boolean().optional(),
      repeat: Count.optional(),
      input: z.unknown().optional(),
    })
    .refine(({ approved, input }) => approved || input === undefined, 'a denial takes no input')
    .refine(({ all, input }) => !all || input === undefined, 'an input is for one call, so it cannot go with all');
  const { input, ...decision } = parseArgument('decision', Decision, given);
  return { type: 'decide', ...decision, ...(input !== undefined && { input: inputText(input, messageChars) }) };
}

function inputText(input: unknown, limit: number): string {
  const { text } = writeResult(input);
  if (text.length > limit) {
    const problem = `The edited input has ${text.length} characters, over the limit messageChars of ${limit}.`;
    throw new MeanwhileError('limit_exceeded', problem);
  }
  try {
    if (!isJsonObject(JSON.parse(text))) throw new Error('It must be an object with all the fields of the call.');
  } catch (error) {
    throw new MeanwhileError('invalid_argument', `The edited input is not a JSON object. ${messageOf(error)}`);
  }
  return new JsonText(text).text;
}
