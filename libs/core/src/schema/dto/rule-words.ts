type Options = Readonly<Record<string, unknown>>;
type Describe = (constraints: readonly unknown[]) => string;

const list = (values: unknown) =>
  [values]
    .flat()
    .map((each) => JSON.stringify(each))
    .join(', ');
const optionsIn = (given: unknown) => Object(given) as Options;
const inLocale = (locale: unknown) =>
  locale === undefined || locale === 'any'
    ? ''
    : ` for ${[locale].flat().map(String).join(' or ')}`;
const letters = (locale: unknown) =>
  locale === undefined ? 'the letters a-z and A-Z' : `letters${inLocale(locale)}`;
const are = (words: string) => () => words;

function decimal([given]: readonly unknown[]): string {
  const { decimal_digits: digits = '1,', force_decimal: isForced, locale } = optionsIn(given);
  const [least, most = least] = String(digits).split(',');
  const count = most === '' ? `at least ${least}` : least === most ? least : `${least} to ${most}`;
  const places = count === 'at least 1' ? 'decimal places' : `${count} decimal places`;
  return `A decimal number as text${inLocale(locale)}, with ${places}${isForced ? '' : ' or none'}.`;
}

function currency([given]: readonly unknown[]): string {
  const options = optionsIn(given);
  const {
    symbol = '$',
    decimal_separator: point = '.',
    digits_after_decimal: digits = 2,
  } = options;
  const side = options.symbol_after_digits ? 'after' : 'before';
  const places = `${[digits].flat().join(' or ')} digits after ${list(point)}`;
  const parts = [
    options.allow_decimal === false
      ? 'no decimals'
      : `${places}${options.require_decimal ? '' : ' or no decimals'}`,
    ...(options.require_symbol ? [`${list(symbol)} ${side} it`] : []),
    ...(options.allow_negatives === false ? ['no minus sign'] : []),
  ];
  return `An amount of money as text, with ${parts.join(', and ')}.`;
}

function password([given]: readonly unknown[]): string {
  const {
    minLength = 8,
    minLowercase = 1,
    minUppercase = 1,
    minNumbers = 1,
    minSymbols = 1,
  } = optionsIn(given) as Readonly<Record<string, number>>;
  return `At least ${minLength} characters. The least of each kind: lower case ${minLowercase}, upper case ${minUppercase}, digits ${minNumbers}, symbols ${minSymbols}.`;
}

/**
 * The rules of the validators whose error message does not state them: it says only that a value
 * is wrong, leaves out the options, or does not give the form. The others' messages do state them.
 */
export const RULE_WORDS: Partial<Record<string, Describe>> = {
  isDecimal: decimal,
  isCurrency: currency,
  isStrongPassword: password,
  isByteLength: ([least, most]) =>
    most === undefined
      ? `At least ${list(least)} bytes in UTF-8.`
      : `From ${list(least)} to ${list(most)} bytes in UTF-8.`,
  isAlpha: ([locale]) => `Only ${letters(locale)}.`,
  isAlphanumeric: ([locale]) => `Only digits and ${letters(locale)}.`,
  isNumberString: ([options]) =>
    optionsIn(options).no_symbols ? 'Only digits.' : 'A number as text, such as "-12.5".',
  isBooleanString: are('One of "true", "false", "1" and "0".'),
  isPort: are('A port number from 0 to 65535, as text.'),
  isMongoId: are('A MongoDB id of 24 hexadecimal digits.'),
  isBase64: ([options]) => (optionsIn(options).urlSafe ? 'URL-safe base64.' : 'Base64.'),
  isIsbn: ([version]) => (version ? `An ISBN-${Number(version)}.` : 'An ISBN-10 or ISBN-13.'),
  isPhoneNumber: ([region]) =>
    region
      ? `A phone number${inLocale(region)}.`
      : 'A phone number that starts with + and its country code.',
  isMobilePhone: ([locale, options]) =>
    `A mobile phone number${inLocale(locale)}${optionsIn(options).strictMode ? ', starting with + and its country code' : ''}.`,
  isPostalCode: ([locale]) => `A postal code${inLocale(locale)}.`,
  isPassportNumber: ([country]) => `A passport number${inLocale(country)}.`,
  isIdentityCard: ([locale]) => `An identity card number${inLocale(locale)}.`,
  isTaxId: ([locale]) => `A tax identification number${inLocale(locale ?? 'en-US')}.`,
  isCreditCard: are('A credit card number.'),
  isLocale: are('A locale, such as "en-US".'),
  isSemVer: are('A semantic version, such as "1.2.3".'),
  isRgbColor: are('A colour such as "rgb(0,128,255)".'),
  contains: ([text]) => `Must contain ${list(text)}.`,
  notContains: ([text]) => `Must not contain ${list(text)}.`,
  arrayContains: ([values]) => `Must include all of ${list(values)}.`,
  arrayNotContains: ([values]) => `Must include none of ${list(values)}.`,
};
