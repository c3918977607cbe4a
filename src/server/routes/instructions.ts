import { type OpenAPIHono, z } from '@hono/zod-openapi';
import type { GivenInstructions } from '../../index.js';
import { runtimeOf } from '../request-runtime.js';
import { failures, InConversation, json, wholeNumber } from './schemas.js';

const Instructions = z
  .object({
    text: z
      .string()
      .describe("How boxes and tools work, the signatures of the tools, and the agent's own instructions."),
    fromBox: z.int().describe('The first box that was stored while the model had these instructions.'),
    throughBox: z
      .int()
      .optional()
      .describe(
        'The last box that was stored while the model had these instructions. It is absent for the latest instructions.',
      ),
  } satisfies Record<keyof GivenInstructions, z.ZodType>)
  .openapi('GivenInstructions');

export function instructionsRoute(app: OpenAPIHono): void {
  app.openapi(
    {
      method: 'get',
      path: '/v1/conversations/{id}/instructions',
      operationId: 'readInstructions',
      summary: 'Read the instructions and tool signatures that the model had at a box',
      description: 'A scope needs the right `instructions`.',
      request: {
        params: InConversation,
        query: z.object({
          at: wholeNumber(1)
            .optional()
            .describe('The ID of a box. Without this parameter, you get the latest instructions.'),
        }),
      },
      responses: {
        200: json(
          '`instructions` is null if the model had none by then.',
          z.object({ instructions: z.union([Instructions, z.null()]) }),
        ),
        ...failures,
      },
    },
    async (c) => {
      const given = await runtimeOf(c).instructions(c.req.valid('param').id, c.req.valid('query'));
      return c.json({ instructions: given ?? null }, 200);
    },
  );
}
