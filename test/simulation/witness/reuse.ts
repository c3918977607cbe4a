import { withoutDice } from '../base/boxes.js';
import type { Rule } from '../base/rules.js';
import type { Call } from './call.js';
import type { Ledger } from './ledger.js';
import type { Script } from './script.js';

/**
 * Checks what becomes of a call that a script has just made, given the equal calls before it. A call that is not to run
 * has its result in the write that stores it, so `answer` is that result, if there is one.
 */
export function checkRepeat(ledger: Ledger, script: Script, call: Call, answer: Call['result']): void {
  const require = (holds: unknown, rule: Rule, problem: string) =>
    ledger.require(holds, rule, `${call.label} ${problem}.`);
  const isEqual = (other: Call) => other !== call && other.name === call.name && other.input === call.input;
  const equals = [...script.earlierCalls, ...script.calls].filter(isEqual);
  const successes = script.steps.get(call)?.fresh ? [] : script.unusedSuccesses().filter(isEqual);
  const indexOf = (each: Call) => script.steps.get(each)?.index ?? 0;
  // Answers come in their old order, so an equal call that the code made earlier can have its success yet to get.
  const ahead = script
    .unstoredSteps(indexOf(call))
    .filter(({ name, input, fresh }) => !fresh && name === call.name && withoutDice(input) === withoutDice(call.input));
  const spare = successes.slice(ahead.length);
  const inDoubt = equals.find((other) => other.isInDoubt && (other.hadDeferred || !other.mayRerun));
  const stillOpen = script.earlierCalls.filter(isEqual).find(({ result }) => !result);

  if (answer?.reused) {
    const source = successes.find(({ id }) => id === answer.reused);
    require(source, 'reuse', 'is answered by a call that is not equal, has not succeeded or has answered another');
    if (!source) return;
    const isBefore = (one: Call) => script.earlierCalls.indexOf(one) < script.earlierCalls.indexOf(source);
    const crosses = ([other, answered]: [Call, Call]) =>
      isEqual(other) && script.inherited.has(other) && isBefore(other) !== indexOf(answered) < indexOf(call);
    const isInOrder = !script.inherited.has(source) || ![...script.reused].some(crosses);
    require(isInOrder, 'reuse', `is answered out of order, by ${source.label}`);
    require(answer.text === source.value, 'reuse', `got ${answer.text}, and not the value of ${source.label}`);
    require(keepsOldOrder(script, call, source), 'reuse', 'is answered later than in the script that it follows');
    script.reused.set(source, call);
  } else if (answer?.text.includes('a script cannot repeat it')) {
    require(inDoubt, 'in doubt', 'is refused, and no equal call is in doubt');
    require(!spare.some((each) => script.inherited.has(each)), 'reuse', 'is refused, though it could be reused');
  } else if (answer?.text.includes('that is still open')) {
    require(stillOpen, 'reuse', 'is refused, and no equal call of an earlier script is open');
  } else if (!answer?.neverStarted) {
    require(spare.length === 0, 'reuse', `is to run, though ${spare[0]?.label} has succeeded`);
    require(!stillOpen, 'reuse', `is to run while ${stillOpen?.label} is open`);
    require(!inDoubt, 'in doubt', `repeats ${inDoubt?.label}, which is in doubt`);
  }
}

/** While a call waits for its answer, no answer that came after that one in the earlier script may overtake it. */
function keepsOldOrder({ earlier, ended, inherited, reused, steps }: Script, call: Call, source: Call): boolean {
  const placeOf = (each: Call) => (inherited.has(each) ? (earlier?.ended.indexOf(each) ?? -1) : -1);
  const meanwhile = ended.slice(steps.get(call)?.after);
  const overtakes = ([other, answered]: [Call, Call]) =>
    meanwhile.includes(answered) && placeOf(other) > placeOf(source);
  return placeOf(source) < 0 || ![...reused].some(overtakes);
}

/** A key is used again only by a call that repeats one which did not succeed, in the same script or one that reuses it. */
export function checkKey(ledger: Ledger, script: Script, call: Call): void {
  const before = [...script.earlierCalls, ...script.calls].filter((other) => other !== call);
  const isEqual = (other: Call) => other.name === call.name && other.input === call.input;
  const sharing = before.filter(({ idempotencyKey }) => idempotencyKey === call.idempotencyKey);
  const wrong = sharing.find((other) => !isEqual(other) || other.result?.status !== 'error');
  ledger.require(!wrong, 'reuse', `${call.label} has the idempotency key of ${wrong?.label}.`);
}
