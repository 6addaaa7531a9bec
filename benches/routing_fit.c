/* The replay of bernstein/evaluation/routing.py, a few hundred times faster, for routing_fit.py alone.
 *
 * It follows bernstein/core/bandit/ name by name, for what a made-up table needs: no tiers, one feature, and
 * 4 to 12 models. routing_fit.py refuses to search unless both make the same replays.
 */
#include <math.h>
#include <string.h>

enum { MODELS = 12, CLASSES = 12, ATTEMPTS = 4, SHORTLIST = 8, FEWEST_ARMS = 2, PLANS = 256, TERMS = 6 };
enum { MEMORY = 2000, COST_MEMORY = 200 };

/* In the order of START. */
typedef struct {
    double ease, ease_variance, spread, spread_variance, price, price_variance, arm_variance, feature_variance,
        pair_variance, cheapest_share, retry_factor, cost_pooling, most_surprise, free_attempts, exploration,
        caution, overhead, allowance, least_worth, most_worth;
} Constants;
typedef struct { double skill[MODELS], stranger[MODELS], uniform; } Draws;
/* A number for each of the seven difficulties. The eighth has no share. */
typedef double Levels __attribute__((vector_size(64)));
typedef struct { double mean, variance; int seen, last; } Belief;
typedef struct { double mean; int seen; } Average;
typedef struct { Levels misses; double cost; int arm; } Option;
typedef struct { double cost, chance; int first; } Plan;

static const Levels DIFFICULTIES = {-2.1, -1.4, -0.7, 0, 0.7, 1.4, 2.1, 0};
static const Levels SHARES = {0.038, 0.106, 0.216, 0.28, 0.216, 0.106, 0.038, 0};

static Constants fitted;
static int models;
static struct {
    int outcomes;
    Belief ease, spread, price, arm[MODELS], feature[CLASSES], pair[MODELS][CLASSES];
    Average cost[MODELS], factor[CLASSES], retry;
    double top, logs[MODELS], dearness[MODELS];
    Levels odds;
} known;
static struct { Option order[SHORTLIST]; int options, count; double retry; Plan found[PLANS]; } search;

static inline double most(double a, double b) { return a > b ? a : b; }
static inline double least(double a, double b) { return a < b ? a : b; }
static inline double sum(Levels x) { return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + x[3]); }

static inline double same_exp(double x) {
    double small = most(-30, least(x, 30)) / 64, grown = (2 + small) / (2 - small);
    for (int i = 0; i < 6; i++) grown *= grown;
    return grown;
}

static double same_log(double x) {
    for (int i = 0; i < 6; i++) x = sqrt(x);
    return 128 * (x - 1) / (x + 1);
}

static inline double variance(const Belief *held, double prior) {
    return held->seen ? prior - (prior - held->variance) * MEMORY / (MEMORY + known.outcomes - held->last) : prior;
}

static inline double skill(int arm, int kind) {
    return known.ease.mean + known.feature[kind].mean + known.price.mean * known.dearness[arm]
        + known.arm[arm].mean + known.pair[arm][kind].mean;
}

static inline Levels misses(double skill) {
    double odds = same_exp(known.spread.mean * DIFFICULTIES[0] - skill);
    return odds * known.odds / (1 + odds * known.odds);
}

static void spread_changed(void) {
    double step = same_exp(known.spread.mean * 0.7), odds = 1;
    for (int level = 0; level < 7; level++, odds *= step) known.odds[level] = odds;
}

static void extend(int first, int start, double cost, Levels left, int room, int used, double repeat) {
    double unsolved = sum(left), paying = first < 0 ? 1 : unsolved * search.retry;
    if (used >= FEWEST_ARMS) search.found[search.count++] = (Plan){cost + paying * repeat * room, 1 - unsolved, first};
    for (int index = start; index < search.options; index++) {
        const Option *option = &search.order[index];
        double dearer = cost + paying * option->cost;
        int leader = first < 0 ? option->arm : first;
        if (room == 1) search.found[search.count++] = (Plan){dearer, 1 - sum(left * option->misses), leader};
        else extend(leader, index + 1, dearer, left * option->misses, room - 1, used + 1, least(repeat, option->cost));
    }
}

static int rank(const double *values, int count, int of) {
    int above = 0;
    for (int i = 0; i < count; i++) above += (values[i] > values[of]) | ((values[i] == values[of]) & (i < of));
    return above;
}

static void plans(Levels difficulty, const Option *options, int count, double retry, int failed, double repeat) {
    double chances[MODELS], thrift[MODELS];
    int order[MODELS], spare = SHORTLIST - 3;
    for (int i = 0; i < count; i++) {
        chances[i] = 1 - sum(difficulty * options[i].misses);
        thrift[i] = chances[i] / options[i].cost;
    }
    for (int i = 0; i < count; i++) order[rank(thrift, count, i)] = i;
    search.options = search.count = 0;
    search.retry = retry;
    for (int i = 0; i < count; i++)
        if (count <= SHORTLIST || rank(chances, count, order[i]) < 3 || spare-- > 0)
            search.order[search.options++] = options[order[i]];
    extend(-1, 0, 0, difficulty, ATTEMPTS - failed, failed, repeat);
}

static const Plan *best(double worth) {
    const Plan *winner = search.found;
    double highest = -1e300;
    for (const Plan *it = search.found; it < search.found + search.count; it++)
        if (worth * it->chance - it->cost > highest) highest = worth * it->chance - it->cost, winner = it;
    return winner;
}

static double worth_of_a_solve(double aim, double draw) {
    const Plan *plan = best(fitted.least_worth);
    for (double paid = 0;;) {
        const Plan *step = 0;
        double price = fitted.most_worth;
        for (const Plan *it = search.found; it < search.found + search.count; it++) {
            double gain = it->chance - plan->chance, extra = it->cost - plan->cost;
            if ((gain > 1e-9) & (extra < price * gain)) price = extra / gain, step = it;
        }
        if (!step || (plan->chance + draw * (step->chance - plan->chance) >= aim
                      && plan->cost + draw * (step->cost - plan->cost) >= fitted.allowance))
            return paid ? sqrt(paid * price) : fitted.least_worth;
        plan = step, paid = most(price, fitted.least_worth);
    }
}

/* An arm, or -1 for a repeat. */
static int choose(int kind, const int *tried, int failed, const Draws *draws) {
    int stranger = -1, has_failed[MODELS] = {0}, remaining = 0;
    for (int arm = 0; arm < models; arm++)
        if (!known.cost[arm].seen && (stranger < 0 || draws->stranger[arm] > draws->stranger[stranger])) stranger = arm;
    if (stranger >= 0) return stranger;

    double costs[MODELS], skills[MODELS], doubts[MODELS], dearest = 0, strongest = -1e300, repeat = 1e300;
    Option expected[MODELS], sampled[MODELS];
    for (int arm = 0; arm < models; arm++) {
        Average cost = known.cost[arm];
        dearest = most(dearest, costs[arm] = cost.mean * cost.seen / (cost.seen + fitted.free_attempts));
    }
    for (int arm = 0; arm < models; arm++) {
        skills[arm] = skill(arm, kind), doubts[arm] = sqrt(variance(&known.arm[arm], fitted.arm_variance));
        expected[arm] = (Option){misses(skills[arm]), costs[arm] / dearest + fitted.overhead, arm};
        strongest = most(strongest, skills[arm] + fitted.caution * doubts[arm]);
    }
    double retry = known.retry.mean;
    plans(SHARES, expected, models, retry, 0, repeat);
    double worth = worth_of_a_solve(1 - sum(SHARES * misses(strongest)), draws->uniform);
    if (failed) worth /= retry, retry = 1;

    Levels difficulty = SHARES;
    for (int i = 0; i < failed; i++) has_failed[tried[i]] = 1;
    for (int arm = 0; arm < models; arm++) {
        Option option = expected[arm];
        option.misses = misses(skills[arm] + fitted.exploration * draws->skill[arm] * doubts[arm]);
        if (has_failed[arm]) difficulty *= option.misses, repeat = least(repeat, option.cost);
        else sampled[remaining++] = option;
    }
    plans(difficulty / sum(difficulty), sampled, remaining, retry, failed, repeat);
    return best(worth)->first;
}

static void average(Average *old, double value, double pooling) {
    old->mean += (value - old->mean) / least(++old->seen + pooling, COST_MEMORY);
}

static void learn_cost(int kind, int failed, int arm, double cost) {
    double ordinary = cost / (known.factor[kind].mean * (failed ? known.retry.mean : 1)), top = 0, total = 0;
    average(&known.cost[arm], ordinary, 0);
    if (known.cost[arm].seen > 1) {
        double surprise = least(ordinary / known.cost[arm].mean, fitted.most_surprise);
        if (failed) average(&known.retry, known.retry.mean * surprise, fitted.cost_pooling);
        average(&known.factor[kind], known.factor[kind].mean * surprise, fitted.cost_pooling);
    }
    int priced = 0;
    for (int i = 0; i < models; i++) top = most(top, known.cost[i].mean);
    for (int i = 0; i < models; i++) {
        if (!known.cost[i].seen) continue;
        if (i == arm || top != known.top) known.logs[i] = same_log(most(known.cost[i].mean / top, fitted.cheapest_share));
        total += known.logs[i], priced++;
    }
    known.top = top;
    for (int i = 0; i < models; i++) known.dearness[i] = known.cost[i].seen ? known.logs[i] - total / priced : 0;
}

static void learn_skill(int kind, const int *tried, int failed, int arm, int solved) {
    Levels weights = SHARES, own = misses(skill(arm, kind)), others = {0}, by_price = {0};
    for (int i = 0; i < failed; i++) {
        Levels missed = misses(skill(tried[i], kind));
        weights *= missed, others += 1 - missed, by_price += (1 - missed) * known.dearness[tried[i]];
    }
    weights /= sum(weights);
    double miss = sum(weights * own), noise = miss * (1 - miss) + 1e-9;
    Levels alone = own * (1 - own), together = alone + (own - miss) * others;
    struct { Belief *belief; double variance, slope; } terms[TERMS] = {
        {&known.arm[arm], fitted.arm_variance, sum(weights * alone)},
        {&known.pair[arm][kind], fitted.pair_variance, sum(weights * alone)},
        {&known.ease, fitted.ease_variance, sum(weights * together)},
        {&known.feature[kind], fitted.feature_variance, sum(weights * together)},
        {&known.price, fitted.price_variance, sum(weights * (alone * known.dearness[arm] + (own - miss) * by_price))},
        {&known.spread, fitted.spread_variance, -sum(weights * together * DIFFICULTIES)},
    };
    for (int i = 0; i < TERMS; i++) {
        terms[i].variance = variance(terms[i].belief, terms[i].variance);
        noise += terms[i].variance * terms[i].slope * terms[i].slope;
    }
    for (int i = 0; i < TERMS; i++) {
        Belief *old = terms[i].belief;
        double gain = terms[i].variance * terms[i].slope / noise;
        *old = (Belief){old->mean + gain * (solved - (1 - miss)), terms[i].variance * (1 - gain * terms[i].slope),
                        old->seen + 1, known.outcomes};
    }
    known.spread.mean = most(known.spread.mean, 0);
    spread_changed();
}

/* `solves` and `costs` have a row for each task. Gives the tasks solved, and their cost in `spent`. */
int replay(const Constants *constants, int arms, int tasks, const int *order, const int *kinds, const char *solves,
           const double *costs, const Draws *draws, double *spent) {
    fitted = *constants, models = arms, *spent = 0;
    memset(&known, 0, sizeof known);
    known.ease.mean = fitted.ease, known.spread.mean = fitted.spread, known.price.mean = fitted.price;
    known.retry.mean = fitted.retry_factor;
    for (int kind = 0; kind < CLASSES; kind++) known.factor[kind].mean = 1;
    spread_changed();
    int total = 0;
    for (int number = 0; number < tasks; number++) {
        int task = order[number], tried[ATTEMPTS], solved = 0;
        for (int failed = 0; failed < ATTEMPTS && !solved; failed++) {
            int arm = tried[failed] = choose(kinds[task], tried, failed, draws++);
            if (arm < 0) break;
            solved = solves[task * models + arm];
            *spent += costs[task * models + arm];
            known.outcomes++;
            learn_cost(kinds[task], failed, arm, costs[task * models + arm]);
            learn_skill(kinds[task], tried, failed, arm, solved);
        }
        total += solved;
    }
    return total;
}
