import type { SessionConfigOption, SessionConfigSelectOption } from '@agentclientprotocol/sdk';
import { MeanwhileError } from '../base/errors.js';
import { type Models, switchTo } from '../interface/models.js';
import type { Conversation } from '../runtime/api/conversation.js';

/** The model and the effort, as an editor offers them. There are none if Codex cannot say, which the next prompt reports. */
export function configOptions(chat: Conversation): Promise<SessionConfigOption[]> {
  return chat.models().then(optionsOf, () => []);
}

/** Stores the choice with the conversation, and returns all options, since another model has other efforts. */
export async function setConfigOption(chat: Conversation, id: string, value: unknown): Promise<SessionConfigOption[]> {
  const models = await chat.models();
  const option = optionsOf(models).find((each) => each.id === id);
  if (!option) throw new MeanwhileError('invalid_argument', `The session has no option ${JSON.stringify(id)}.`);
  const values = option.options.map((each) => each.value);
  if (typeof value !== 'string' || !values.includes(value))
    throw new MeanwhileError('invalid_argument', `The ${id} must be one of: ${values.join(', ')}.`);
  const listed = id === 'model' && models.available.find(({ model }) => model === value);
  await chat.update(listed ? switchTo(listed, models.current) : { [id]: value });
  return configOptions(chat);
}

function optionsOf({ current, available }: Models) {
  const models = available.map(({ model, description }) => ({ value: model, name: model, description }));
  const efforts = available.find(({ model }) => model === current.model)?.efforts ?? [];
  const effortChoices = efforts.map((value) => ({ value, name: value }));
  return [
    { id: 'model', name: 'Model', category: 'model', ...select(current.model, models) },
    ...(current.effort === undefined
      ? []
      : [{ id: 'effort', name: 'Effort', category: 'thought_level', ...select(current.effort, effortChoices) }]),
  ];
}

/** The value in use is always a choice, even if Codex does not list it, as with a local model. */
function select(currentValue: string, listed: SessionConfigSelectOption[]) {
  const isListed = listed.some(({ value }) => value === currentValue);
  const options = isListed ? listed : [{ value: currentValue, name: currentValue }, ...listed];
  return { type: 'select' as const, currentValue, options };
}
