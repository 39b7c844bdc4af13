/* Our own folders, which a test may come across and print. */
#pragma once

#define USUAL_RESULTS_FOLDER "culprit-out"
#define TRUNK_FOLDERS "culprit-trunk-" /* and the user's id */
#define TRUNK_COPY "tree"              /* the checkout in each of those */
